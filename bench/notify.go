package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	notifiedJobs = 10_000
	failingShare = 0.3
	// retryPatience outlasts eleven failures in a row, which one run in fifty has.
	retryPatience = 40 * time.Minute
	// Beside the hung endpoint, jobs a second to each.
	hungRate    = 50
	delayTarget = 100 * time.Millisecond
)

func (b *bench) notify(ctx context.Context) {
	b.webhookFaults(ctx)
	b.webhookRate(ctx)
}

func (b *bench) webhookRate(ctx context.Context) {
	scenarios := b.onBothShapes("notify", "webhooks-flood", 20*time.Minute, measureWebhookRate)
	if scenarios == nil {
		return
	}
	b.text("## Webhook throughput")
	b.text("%d producers submit jobs of 1 KB over HTTP as fast as they can, each with a webhook, to an instant provider and receiver. "+
		"The rate is from the first submission to the last delivery. CPU is that of all of Weir's processes, NATS and Redis. Target: all delivered.", producers)
	b.table(slices.Concat(tallyHeader(), []string{"A second", "CPU a job", "Met"}), b.measureAll(ctx, 1, scenarios))
}

func measureWebhookRate(s *site, h shape) ([]string, error) {
	d, r, err := s.deployWithReceiver(h, 0)
	if err != nil {
		return nil, err
	}
	tasks, request := make([]task, 5*s.rows), requestOf(1000, `"max_tokens":64,`)
	for i := range tasks {
		tasks[i] = task{id: fmt.Sprint("job-", i), request: request}
	}
	before, began := footprintOf(d.servers), time.Now()
	if err := d.flood(func(d *deployment, ctx context.Context, _ priority.Tier, t task) error {
		return d.postNotified(ctx, t, r.url)
	}, priority.Standard, tasks); err != nil {
		return nil, err
	}
	cells, _, err := r.tally(s.ctx, len(tasks), 10*time.Minute)
	cpu := (footprintOf(d.servers).cpu - before.cpu) / time.Duration(len(tasks))
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(cells, count(int(float64(len(r.delays))/r.latest.Sub(began).Seconds())), fmt.Sprint(cpu.Microseconds(), " µs"), s.verdict(err == nil)), err
}

func tallyHeader() []string {
	return []string{"Scenario", "Jobs", "Delivered", "Calls", "Repeats", "Bad signature or id", "p50 delay", "p99 delay", "Longest"}
}

func (b *bench) webhookFaults(ctx context.Context) {
	var scenarios []scenario
	for _, s := range []scenario{{"webhooks-kill", b.measureKilledSenders}, {"webhooks-hung", b.measureBesideHung}} {
		if b.wants("notify", s.name) {
			scenarios = append(scenarios, s)
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Webhooks")
	b.text("Jobs arrive over %v (%v). In `webhooks-kill` the receiver fails %.0f%% of calls, and workers get `kill -9` %d times. "+
		"In `webhooks-hung` every other job names a path of the same receiver that never answers, and the row counts the rest. "+
		"Every call is verified with the Standard Webhooks library. Delay is from a job's `finished_at` to the call that was accepted.",
		b.duration, b.fleet(), 100*failingShare, b.kills)
	b.table(append(tallyHeader(), "Target", "Met"), b.measureAll(ctx, 1, scenarios))
}

// receiver takes webhooks, except at /hung.
type receiver struct {
	url      string
	verifier *standardwebhooks.Webhook
	failing  float64

	mu                  sync.Mutex
	chance              *rand.Rand
	ids                 map[string]string // a job's to its webhook's
	delays              map[string]time.Duration
	calls, repeats, bad int
	latest              time.Time // delivery
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil || req.URL.Path == "/hung" {
		<-req.Context().Done()
		return
	}
	job := gjson.GetBytes(body, "data")
	id, webhookID, delay := job.Get("id").Str, req.Header.Get("Webhook-Id"), time.Since(job.Get("finished_at").Time())
	err = r.verifier.Verify(body, req.Header)
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier, tried := r.ids[id]; err != nil || (tried && earlier != webhookID) {
		r.bad++
	}
	r.calls++
	r.ids[id] = webhookID
	if r.chance.Float64() < r.failing {
		w.WriteHeader(http.StatusInternalServerError)
	} else if _, had := r.delays[id]; had {
		r.repeats++
	} else {
		r.delays[id], r.latest = delay, time.Now()
	}
}

// deployWithReceiver starts Weir, and a receiver that has the secret which Weir generated.
func (s *site) deployWithReceiver(h shape, failing float64) (*deployment, *receiver, error) {
	_, u, err := s.startProvider(sim.Config{})
	if err != nil {
		return nil, nil, err
	}
	s.settings = localWebhooks
	d, err := s.deploy(h, u)
	if err != nil {
		return nil, nil, err
	}
	r, err := d.startReceiver(failing)
	return d, r, err
}

const localWebhooks = "notify: {webhook: {allow: [127.0.0.1]}}\n"

func (d *deployment) startReceiver(failing float64) (*receiver, error) {
	shown, err := d.request(d.ctx, http.MethodGet, d.address+"/admin/v1/tenants/"+tenant+"/webhook-secret", nil)
	if err != nil {
		return nil, err
	}
	r := &receiver{failing: failing, chance: rand.New(rand.NewPCG(d.seed, 3)), ids: map[string]string{}, delays: map[string]time.Duration{}}
	if r.verifier, err = standardwebhooks.NewWebhook(gjson.GetBytes(shown, "secret").Str); err != nil {
		return nil, err
	}
	server := httptest.NewServer(r)
	d.cleanups = append(d.cleanups, func() {
		_ = server.Config.Close() // first, since Close waits for the hung calls
		server.Close()
	})
	r.url = server.URL
	return r, nil
}

func notifiedJob(t task, url string) []byte {
	return fmt.Appendf(nil, `{"id":%q,"notify":{"webhook":%q},"request":%s}`, t.id, url, t.request)
}

func (d *deployment) postNotified(ctx context.Context, t task, url string) error {
	_, err := d.request(ctx, http.MethodPost, d.address+"/v1/jobs", notifiedJob(t, url))
	return err
}

// submitNotified spreads n jobs over the scenario, and has them notify the URLs in turn.
func (d *deployment) submitNotified(ctx context.Context, n int, urls ...string) error {
	tasks := d.trace.tasks("job", n, true)
	return onSchedule(ctx, randomMoments(rand.New(rand.NewPCG(d.seed, 4)), n, d.duration), func(ctx context.Context, i int) error {
		return d.postNotified(ctx, tasks[i], urls[i%len(urls)])
	})
}

// tally waits for n jobs to be delivered, and gives the row's figures.
func (r *receiver) tally(ctx context.Context, n int, patience time.Duration) (cells []string, p99 time.Duration, err error) {
	err = await(ctx, "the webhooks", patience, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.delays) < n {
			return fmt.Errorf("%d of %d have arrived", len(r.delays), n)
		}
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bad > 0 {
		err = errors.Join(err, fmt.Errorf("%d calls had a bad signature or a second id", r.bad))
	}
	cells = []string{count(n), count(len(r.delays)), count(r.calls), count(r.repeats), count(r.bad), blank, blank, blank}
	if delays := slices.Collect(maps.Values(r.delays)); delays != nil {
		for i, p := range []float64{0.5, 0.99, 1} {
			cells[5+i] = percentile(delays, p).Round(time.Millisecond).String()
		}
		p99 = percentile(delays, 0.99)
	}
	return cells, p99, err
}

func (b *bench) measureKilledSenders(ctx context.Context) (cells []string, err error) {
	s, err := b.newSite(ctx, "webhooks-kill", 2*b.duration+retryPatience+startTimeout)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	d, r, err := s.deployWithReceiver(b.fleet(), failingShare)
	if err != nil {
		return nil, err
	}
	group, running := errgroup.WithContext(s.ctx)
	group.Go(func() error { return d.killAtRandom(running, rand.New(rand.NewPCG(b.seed, 2)), "worker") })
	group.Go(func() error { return d.submitNotified(running, notifiedJobs, r.url) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	cells, _, err = r.tally(s.ctx, notifiedJobs, retryPatience)
	return append(cells, "all delivered", b.verdict(err == nil)), err
}

func (b *bench) measureBesideHung(ctx context.Context) (cells []string, err error) {
	s, err := b.newSite(ctx, "webhooks-hung", 2*b.duration+2*startTimeout)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	d, r, err := s.deployWithReceiver(b.fleet(), 0)
	if err != nil {
		return nil, err
	}
	n := max(int(hungRate*b.duration.Seconds()), 1)
	if err := d.submitNotified(s.ctx, 2*n, r.url+"/hung", r.url+"/healthy"); err != nil {
		return nil, err
	}
	cells, p99, err := r.tally(s.ctx, n, startTimeout)
	return append(cells, fmt.Sprint("p99 under ", delayTarget), b.verdict(err == nil && p99 < delayTarget)), err
}
