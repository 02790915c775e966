package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

// sharedTPM is the quota of the scenarios in which tenants and tiers contend.
const sharedTPM = 2_000_000

// adminKey also opens Weir's own account on the embedded NATS.
const adminKey = "made-up-admin-key"

// tenantsYAML configures tenants t0, t1 and so on, each with its own further keys.
func tenantsYAML(settings ...string) string {
	var text strings.Builder
	text.WriteString("tenants:\n")
	for i, own := range settings {
		fmt.Fprintf(&text, "  t%d: {key: %s, %s}\n", i, tenantKey(i), own)
	}
	return text.String()
}

// operator stands for a tenant's number in requests that need the admin key.
const operator = -1

func tenantKey(tenant int) string {
	if tenant == operator {
		return adminKey
	}
	return fmt.Sprint("made-up-key-of-tenant-", tenant)
}

type tenantOf struct{}

// as makes a deployment's requests those of a tenant. Without it they are t0's.
func as(ctx context.Context, tenant int) context.Context {
	return context.WithValue(ctx, tenantOf{}, tenant)
}

type keyed struct{ *http.Transport }

func (k keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	tenant, _ := r.Context().Value(tenantOf{}).(int)
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+tenantKey(tenant))
	return k.Transport.RoundTrip(r)
}

func postAs(tenant int) submitter {
	return func(d *deployment, ctx context.Context, tier priority.Tier, t task) error {
		return d.post(as(ctx, tenant), tier, t)
	}
}

// deployTenants starts a simulator, and Weir with more config, which must name tenants.
func (s *site) deployTenants(h shape, provider sim.Config, more string) (*deployment, *sim.Server, error) {
	server, u, err := s.startProvider(provider)
	if err != nil {
		return nil, nil, err
	}
	s.settings = more + "admin_key: " + adminKey + "\n"
	d, err := s.deployAs(layout{nats: 1, dispatchers: 1, workers: int(h), keyed: true}, u)
	return d, server, err
}

// onBothShapes gives the wanted ones of a scenario under `weir serve` and under a fleet.
func (b *bench) onBothShapes(section, name string, limit time.Duration, measure func(*site, shape) ([]string, error)) (scenarios []scenario) {
	for _, h := range []shape{serve, b.fleet()} {
		name := name + map[bool]string{true: "-serve", false: "-fleet"}[h == serve]
		if !b.wants(section, name) {
			continue
		}
		scenarios = append(scenarios, scenario{name, func(ctx context.Context) (cells []string, err error) {
			s, err := b.newSite(ctx, name, limit)
			if err != nil {
				return nil, err
			}
			defer s.close(&err)
			return measure(s, h)
		}})
	}
	return scenarios
}

// supply hands out a trace's rows in order, as requests with no cap.
type supply struct {
	trace
	used int
}

// take scales the sizes of the next n rows.
func (s *supply) take(n int, scale float64) []task {
	sizes := make([]size, n)
	for i := range sizes {
		row := s.sizes[(s.used+i)%len(s.sizes)]
		sizes[i] = size{1 + int(scale*float64(row.input-1)), 1 + int(scale*float64(row.output-1))}
	}
	prefix := fmt.Sprint("from", s.used)
	s.used += n
	return trace{sizes: sizes}.tasks(prefix, n, false)
}

// perSecond is how many of the trace's first requests a second use a limit of sharedTPM.
func (t trace) perSecond(rule sim.Charging, limit string) float64 {
	const sample = 4000
	return sharedTPM / 60.0 / (price(rule, t.tasks("sample", sample, false))[limit] / sample)
}

// spendBucket floods t0's standard tier, and returns once the provider's opening bucket has gone.
func (d *deployment) spendBucket(provider *sim.Server, rows *supply, perSecond float64) error {
	for range 100 {
		n := int(perSecond * 2)
		if rows.used == 0 {
			n = int(perSecond * 40)
		}
		want := provider.Stats().Calls + n
		if err := d.flood(postAs(0), priority.Standard, rows.take(n, 1)); err != nil {
			return err
		}
		if err := awaitCalls(d.ctx, provider, want, time.Minute); err != nil {
			return err
		}
		if provider.Stats().QuotaUsed > 0.9 {
			return nil
		}
	}
	return fmt.Errorf("the bucket is still only %s spent", percent(provider.Stats().QuotaUsed))
}

func awaitCalls(ctx context.Context, provider *sim.Server, n int, limit time.Duration) error {
	return await(ctx, "the provider to be called", limit, func() error {
		if stats := provider.Stats(); stats.Calls-stats.RateLimited < n {
			return fmt.Errorf("%d of %d jobs have started", stats.Calls-stats.RateLimited, n)
		}
		return nil
	})
}

// callTimes gives when each job was last sent to the provider, so that a refused call does not count as its start.
func callTimes(provider *sim.Server) map[string]time.Time {
	called := map[string]time.Time{}
	for _, r := range provider.Requests() {
		if r.Time.After(called[r.Tag]) {
			called[r.Tag] = r.Time
		}
	}
	return called
}

// flow is jobs of one tenant and tier, each with its moment.
type flow struct {
	tenant  int
	tier    priority.Tier
	tasks   []task
	moments []time.Duration
}

// flowOf spreads n of the next rows at random over the span that starts at from.
func (s *supply) flowOf(r *rand.Rand, tenant int, tier priority.Tier, n float64, from, span time.Duration) flow {
	f := flow{tenant, tier, s.take(int(n), 1), randomMoments(r, int(n), span)}
	for i := range f.moments {
		f.moments[i] += from
	}
	return f
}

// offer submits all the flows on time.
func offer(ctx context.Context, flows []flow, submit func(context.Context, priority.Tier, task) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range flows {
		group.Go(func() error {
			return onSchedule(as(ctx, f.tenant), f.moments, func(ctx context.Context, i int) error { return submit(ctx, f.tier, f.tasks[i]) })
		})
	}
	return group.Wait()
}
