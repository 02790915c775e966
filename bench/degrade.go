package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/degrade"
	"github.com/weir/weir/internal/sim"
)

const (
	// A conversation is two turns of turnTokens, and the first model's quota is quotaRate of them a second.
	turnTokens = 500
	quotaRate  = 10
	degradeTPM = 60 * quotaRate * 2 * turnTokens

	steppedRoute = "assistant"
	smallModel   = "small"
	modelTrigger = 5 * time.Second
	rampSteps    = `model: {use: [small], when: {wait: 2s}}, feature: {keep_turns: 1, when: {wait: 4s}}, async: {when: {wait: 6s}}, ` +
		`retrieved: {when: {wait: 8s}}, template: {text: Busy.}`
	rampPatience = "12"
)

func (b *bench) degrade(ctx context.Context) {
	var scenarios []scenario
	for _, s := range []scenario{
		{"ramp", b.measureRamp},
		{"overflow", b.measureOverflow},
		{"defer-serve", func(ctx context.Context) ([]string, error) { return b.measureDeferral(ctx, "defer-serve", serve) }},
		{"defer-fleet", func(ctx context.Context) ([]string, error) { return b.measureDeferral(ctx, "defer-fleet", b.fleet()) }},
	} {
		if b.wants("degrade", s.name) {
			scenarios = append(scenarios, s)
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Degradation")
	b.text("The first model's quota is %s tpm, or about %d calls a second. "+
		"In `ramp`, live calls go from half of that to 20 times and back over %v, on a route whose smaller model has twice the quota. "+
		"The route has `%s`. Each caller can wait %s s; 45%% bring passages and 5%% will take a job. "+
		"In `overflow` they come at five times the quota for %v, and the smaller model has no limit. "+
		"In `defer-*`, streamed calls with a webhook meet a line of over %v, and the process that answered gets `kill -9` after the last 202.",
		count(degradeTPM), quotaRate, 2*b.duration, rampSteps, rampPatience, b.duration, degrade.LongWait)
	b.table([]string{"Scenario", "Calls", "Measured", "Target", "Met"}, b.measureAll(ctx, 1, scenarios))
}

// deploySteps starts Weir with a route that has steps, over the usual model and a smaller one.
func (s *site) deploySteps(h shape, smallTPM, record int, steps string) (*deployment, *sim.Server, error) {
	provider, u, err := s.startProvider(sim.Config{
		Latency: usualLatency(), Record: record,
		Models: map[string]sim.Model{model: {Limits: sim.Limits{TPM: degradeTPM}}, smallModel: {Limits: sim.Limits{TPM: smallTPM}}},
	})
	if err != nil {
		return nil, nil, err
	}
	u.limits.TPM = degradeTPM
	limits := ""
	if smallTPM > 0 {
		limits = fmt.Sprintf(", limits: {tpm: %d}", smallTPM)
	}
	// The config so far ends in its list of models.
	s.settings = fmt.Sprintf("  %s: {provider: sim%s}\nroutes: {%s: {models: [%s], degrade: {%s}}}\nnotify: {webhook: {allow: [127.0.0.1]}}\n",
		smallModel, limits, steppedRoute, model, steps)
	d, err := s.deploy(h, u)
	return d, provider, err
}

// twoTurns is a conversation that keep_turns: 1 halves. Any further members go in more, each after a comma.
func twoTurns(tag, more string) string {
	turn := sim.Prompt(turnTokens, 16)
	return fmt.Sprintf(`{"model":%q,"max_tokens":16,"messages":[{"role":"user","content":%q},{"role":"assistant","content":"Yes."},{"role":"user","content":%q}]%s}`,
		steppedRoute, turn, sim.Tagged(tag, turn), more)
}

// liveAnswer is what a live call got, whatever its status.
type liveAnswer struct {
	status int
	steps  string
	body   gjson.Result
}

func (d *deployment) converse(ctx context.Context, request string, header http.Header) (liveAnswer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+d.address+"/v1/chat/completions", strings.NewReader(request))
	if err != nil {
		return liveAnswer{}, err
	}
	req.Header = header
	resp, err := d.web.Do(req)
	if err != nil {
		return liveAnswer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return liveAnswer{resp.StatusCode, resp.Header.Get("Weir-Degraded"), gjson.ParseBytes(body)}, err
}

// labelledTruly compares both labels of a 200 with what the provider says that it was sent.
func (a liveAnswer) labelledTruly() bool {
	var truth, said []string
	switch answered := a.body.Get("model").Str; answered {
	case model, smallModel:
		if answered == smallModel {
			truth = append(truth, "model")
		}
		if a.body.Get("usage.prompt_tokens").Int() < 2*turnTokens {
			truth = append(truth, "feature")
		}
	default:
		truth = []string{strings.TrimPrefix(answered, "weir-")}
	}
	for _, step := range a.body.Get("weir.degraded").Array() {
		said = append(said, step.Str)
	}
	return slices.Equal(truth, said) && a.steps == strings.Join(truth, ", ")
}

// rampMoments are Poisson arrivals whose rate grows steadily from half the quota to 20 times, stays for
// a fifth of span, and falls back. Then it stays at half for long enough that every step could release.
func rampMoments(r *rand.Rand, span time.Duration) (moments []time.Duration) {
	for at := time.Duration(0); at < span+3*degrade.Calm; {
		height := min(max(2.5*min(at, span-at).Seconds()/span.Seconds(), 0), 1)
		at += time.Duration(r.ExpFloat64() / (quotaRate * 0.5 * math.Pow(40, height)) * float64(time.Second))
		moments = append(moments, at)
	}
	return moments
}

// stepLog is what has been published of a route's steps.
type stepLog struct {
	mu      sync.Mutex
	current []string
	engaged []string // each time that one did
}

func (l *stepLog) hear(msg *nats.Msg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.current
	l.current = nil
	for _, step := range gjson.GetBytes(msg.Data, "steps").Array() {
		if l.current = append(l.current, step.Str); !slices.Contains(before, step.Str) {
			l.engaged = append(l.engaged, step.Str)
		}
	}
}

func (b *bench) measureRamp(ctx context.Context) (cells []string, err error) {
	s, err := b.newSite(ctx, "ramp", 2*b.duration+5*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	d, provider, err := s.deploySteps(serve, 2*degradeTPM, 0, rampSteps)
	if err != nil {
		return nil, err
	}
	var log stepLog
	if _, err := d.js.Conn().Subscribe("weir.system.degrade", log.hear); err != nil {
		return nil, err
	}
	moments := rampMoments(rand.New(rand.NewPCG(b.seed, 5)), 2*b.duration)
	var mu sync.Mutex
	var failed, mislabelled int
	bySteps := map[string]int{}
	if err := onSchedule(s.ctx, moments, func(ctx context.Context, i int) error {
		header, more := http.Header{"Weir-Max-Wait": {rampPatience}}, ""
		if i%20 == 0 {
			header.Set("Prefer", "respond-async")
		} else if i%2 == 0 {
			more = `,"weir":{"retrieved":["A passage."]}`
		}
		a, err := d.converse(ctx, twoTurns("ramp", more), header)
		mu.Lock()
		defer mu.Unlock()
		if bySteps[a.steps]++; a.status/100 != 2 {
			failed++
		} else if a.status == http.StatusOK && !a.labelledTruly() {
			mislabelled++
		}
		return err
	}); err != nil {
		return nil, err
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	inOrder := slices.Equal(log.engaged, []string{"model", "feature", "async", "retrieved", "template"})
	return []string{
		count(len(moments)),
		fmt.Sprintf("Engaged: %s. Still engaged: %d. Answers: %s whole, %s smaller, %s trimmed, %s jobs, %s passages, %s template. Errors: %d. Mislabelled: %d. 429s: %d.",
			strings.Join(log.engaged, ", "), len(log.current), count(bySteps[""]), count(bySteps["model"]), count(bySteps["feature"]+bySteps["model, feature"]),
			count(bySteps["async"]), count(bySteps["retrieved"]), count(bySteps["template"]), failed, mislabelled, provider.Stats().RateLimited),
		"each step once, in order, and released; no error or wrong label", b.verdict(inOrder && len(log.current)+failed+mislabelled == 0),
	}, nil
}

func (b *bench) measureOverflow(ctx context.Context) (cells []string, err error) {
	s, err := b.newSite(ctx, "overflow", b.duration+5*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	n := 1 + int(5*quotaRate*b.duration.Seconds())
	d, provider, err := s.deploySteps(serve, 0, 2*n, fmt.Sprintf("model: {use: [small], when: {wait: %v}}", modelTrigger))
	if err != nil {
		return nil, err
	}
	sent := make([]time.Time, n)
	if err := onSchedule(s.ctx, randomMoments(rand.New(rand.NewPCG(b.seed, 6)), n, b.duration), func(ctx context.Context, i int) error {
		sent[i] = time.Now()
		a, err := d.converse(ctx, twoTurns(fmt.Sprint("call-", i), ""), http.Header{})
		if err == nil && (a.status != http.StatusOK || !a.labelledTruly()) {
			return fmt.Errorf("call %d got %d %.300s", i, a.status, a.body.Raw)
		}
		return err
	}); err != nil {
		return nil, err
	}
	received := map[string]time.Time{}
	for _, r := range provider.Requests() {
		if r.Time.After(received[r.Tag]) {
			received[r.Tag] = r.Time
		}
	}
	waits := make([]time.Duration, n)
	for i := range waits {
		waits[i] = received[fmt.Sprint("call-", i)].Sub(sent[i])
	}
	stats, p99 := provider.Stats(), percentile(waits, 0.99)
	return []string{
		count(n),
		fmt.Sprintf("p99 wait %s, longest %s. First model %s used. Smaller model: %s calls. 429s: %d.",
			millis(p99), millis(percentile(waits, 1)), percent(stats.QuotaUsed), count(stats.ByModel[smallModel].Successes), stats.RateLimited),
		fmt.Sprintf("p99 ≤ %v; ≥ 95%% used", modelTrigger+time.Second), b.verdict(p99 <= modelTrigger+time.Second && stats.QuotaUsed >= 0.95),
	}, nil
}
