package waits_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	tpm = 2_000_000
	// full is about how many of chatRows a second use tpm, where input alone is charged.
	full = 30.0
)

// setup is a config of one model, m, for tenants a to d. more is added to it.
func setup(limits, more string) string {
	return fmt.Sprintf(`
providers: {p: {type: $TYPE, base_url: "$URL", keys: [{secret: key-0}]}}
models: {m: {provider: p, limits: {%s}}}
%s`, limits, cmp.Or(more, fourTenants))
}

const fourTenants = "tenants: {a: {key: key-of-tenant-a}, b: {key: key-of-tenant-b}, c: {key: key-of-tenant-c, weight: 2}, d: {key: key-of-tenant-d}}\n"

type scenario struct {
	name        string
	config      string     // default: a model limited to tpm
	provider    sim.Config // default: OpenAI's, limited to tpm
	maxTokens   int
	streams     []stream
	seconds     int     // default 150
	limit       string  // that most waits name
	median, p90 float64 // the greatest errors; a p90 of 0 leaves it and at_most_seconds unjudged
}

func standard(tenant string, load float64) stream {
	return stream{work: work{tenant: tenant, tier: priority.Standard}, perSecond: load * full}
}

func urgent(load float64) stream { return stream{work: work{tenant: "d"}, perSecond: load * full} }

func (s stream) between(from, until float64) stream { s.from, s.until = from, until; return s }
func (s stream) each(period float64) stream         { s.every = period; return s }
func (s stream) of(user string) stream              { s.user = user; return s }
func (s stream) in(tier priority.Tier) stream       { s.tier = tier; return s }
func (s stream) to(route string) stream             { s.route = route; return s }

func scenarios() []scenario {
	backlog, flood := standard("a", 2.5), standard("a", 150).between(0, 1)
	onUsage := sim.Config{Type: sim.Mistral, Limits: sim.Limits{TPM: tpm}}
	output := sim.Config{Type: sim.Anthropic, Limits: sim.Limits{OTPM: 300_000}}
	twoAccounts := `
providers: {p: {type: $TYPE, base_url: "$URL", keys: [{secret: key-0}, {secret: key-1, account: small}]}}
models: {m: {provider: p, limits: {tpm: 1500000}, accounts: {small: {limits: {tpm: 500000}}}}}
` + fourTenants
	spill := `
providers: {p: {type: $TYPE, base_url: "$URL", keys: [{secret: key-0}]}}
models: {m: {provider: p, limits: {tpm: 1000000}}, n: {provider: p, limits: {tpm: 1000000}}}
routes: {r: {models: [m, n], spill_after: 5s}}
` + fourTenants
	limited := `
plans: {small: {limits: {tpm: 400000}}}
tenants: {a: {key: key-of-tenant-a, users: {default_plan: small}}, b: {key: key-of-tenant-b, plan: small}}`
	return []scenario{
		{name: "steady backlog", streams: []stream{backlog}, median: 0.03, p90: 0.1},
		{name: "charged on usage", provider: onUsage, streams: []stream{backlog}, median: 0.03, p90: 0.1},
		{name: "output binds", config: setup("otpm: 300000", ""), provider: output, maxTokens: 1000, streams: []stream{backlog}, limit: "m otpm", median: 0.06, p90: 0.15},
		{name: "limits learned", config: setup("", ""), streams: []stream{backlog}, median: 0.03, p90: 0.1},
		{name: "flood on a new leader", streams: []stream{flood}, median: 0.03, p90: 0.1},
		{name: "flood on a new leader, charged on usage", provider: onUsage, streams: []stream{flood}, median: 0.2, p90: 0.45},
		{name: "unequal tenants", streams: []stream{standard("a", 1.5), standard("b", 0.7), standard("c", 0.3)}, median: 0.06},
		{name: "a quarter goes to a higher tier", streams: []stream{backlog, urgent(0.25)}, median: 0.1, p90: 0.2},
		{name: "bursts of a higher tier", streams: []stream{backlog, urgent(1.25).between(8, 12).each(20)}, median: 0.15},
		{name: "bursts, and tenants joining", median: 0.15, seconds: 360, streams: []stream{
			standard("a", 1.1), urgent(1.25).between(8, 12).each(20), standard("b", 3).between(30, 31).each(50), standard("c", 0.15).between(60, 0),
		}},
		{name: "bursts, and a large tenant that joins and stays", median: 0.2, seconds: 300, streams: []stream{
			standard("a", 1.2), urgent(1.25).between(8, 12).each(20), standard("b", 0.5).between(100, 0), standard("c", 0.2).between(180, 0),
		}},
		{name: "one batch of a higher tier", streams: []stream{backlog.in(priority.Batch), standard("b", 30).between(40, 41)}, seconds: 200, median: 0.05},
		{name: "the guaranteed share", streams: []stream{standard("a", 0.1).in(priority.Batch), urgent(2.5)}, seconds: 200, median: 0.15},
		{name: "worker slots", config: setup("tpm: 2000000", fourTenants+"worker: {concurrency: 50}"), streams: []stream{standard("a", 1)}, limit: "worker concurrency", median: 0.06, p90: 0.15},
		{name: "a tenant's limit", config: setup("tpm: 2000000", limited), streams: []stream{standard("b", 0.5)}, limit: "tenant tpm", median: 0.03, p90: 0.1},
		{name: "a user's limit", config: setup("tpm: 2000000", limited), streams: []stream{standard("a", 0.5).of("u"), standard("a", 0.4).of("v")}, limit: "user tpm", median: 0.03, p90: 0.1},
		{name: "beside a tenant at its limit", config: setup("tpm: 2000000", limited), streams: []stream{backlog, standard("b", 0.6)}, median: 0.05, p90: 0.15},
		{name: "below a tenant at its limit", config: setup("tpm: 2000000", limited), streams: []stream{backlog, standard("b", 0.6).in(priority.Interactive)}, median: 0.1, p90: 0.25},
		{name: "two accounts", config: twoAccounts, streams: []stream{backlog}, median: 0.03, p90: 0.1, provider: sim.Config{
			Limits: sim.Limits{TPM: 1_500_000}, Keys: map[string]string{"key-0": "", "key-1": "small"},
			Accounts: map[string]sim.Account{"small": {Limits: sim.Limits{TPM: 500_000}}},
		}},
		{name: "spill", config: spill, provider: sim.Config{Limits: sim.Limits{TPM: 1_000_000}}, streams: []stream{backlog.to("r")}, median: 0.03, p90: 0.1},
	}
}

// score is how the waits of over 5 s compare with what was told at submission.
type score struct {
	n                       int
	median, p90, bias, held float64
	slack                   float64 // the median of at_most_seconds over the real wait
	limit                   string
}

func scoreOf(all []*work) score {
	var errs, signed, slack []float64
	var s score
	named := map[string]int{}
	for _, w := range all {
		waited := w.called.Sub(w.submitted).Seconds()
		if w.called.IsZero() || waited <= 5 {
			continue
		}
		off := w.told.ExpectedSeconds/waited - 1
		errs, signed, slack = append(errs, math.Abs(off)), append(signed, off), append(slack, w.told.AtMostSeconds/waited)
		if waited <= w.told.AtMostSeconds {
			s.held++
		}
		if named[w.told.Limit]++; named[w.told.Limit] > named[s.limit] {
			s.limit = w.told.Limit
		}
	}
	s.n, s.held = len(errs), s.held/float64(len(errs))
	s.median, s.p90, s.bias, s.slack = quantile(errs, 0.5), quantile(errs, 0.9), quantile(signed, 0.5), quantile(slack, 0.5)
	return s
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

func (s scenario) check(t *testing.T, prepare func(*loop)) {
	if s.provider.Limits == (sim.Limits{}) {
		s.provider.Limits.TPM = tpm
	}
	withLoop(t, cmp.Or(s.config, setup("tpm: 2000000", "")), s.provider, func(l *loop) {
		d := time.Duration(cmp.Or(s.seconds, 150)) * time.Second
		l.maxTokens = s.maxTokens
		prepare(l)
		for _, stream := range s.streams {
			l.offer(stream, d)
		}
		l.run(d)
		got := scoreOf(l.all)
		t.Logf("%d waits for %s: median error %.1f%% (bias %+.1f%%), p90 %.1f%%; at_most held for %.1f%% and was %.2f times the wait",
			got.n, got.limit, 100*got.median, 100*got.bias, 100*got.p90, 100*got.held, got.slack)
		if !(got.median <= s.median) || s.p90 > 0 && (got.p90 > s.p90 || got.held < 0.95 || got.slack > 2.5) {
			l.t.Errorf("want a median under %.0f%%, a p90 under %.0f%%, and at_most to hold for 95%% at under 2.5 times the wait", 100*s.median, 100*s.p90)
		}
		if want := cmp.Or(s.limit, "m tpm"); got.limit != want {
			l.t.Errorf("want the limit %q", want)
		}
	})
}

func TestTheWaitAtSubmissionComesTrue(t *testing.T) {
	for i, s := range scenarios() {
		if i%scenarioStride == 0 {
			t.Run(s.name, func(t *testing.T) {
				t.Parallel()
				s.check(t, func(*loop) {})
			})
		}
	}
}
