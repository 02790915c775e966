package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	few         = 10
	crowdCost   = 2.0
	jobsPerRow  = 20
	crowdLimits = "plans: {ample: {limits: {rpm: 100000000, tpd: 100000000000}}}\n"
)

// crowdCase is one row of the crowd section: many tenants, or one tenant's many users.
type crowdCase struct {
	name  string
	many  int
	users bool
}

func (b *bench) crowd(ctx context.Context) {
	var scenarios []scenario
	for _, c := range []crowdCase{{"tenants", 1000, false}, {"users", 50_000, true}} {
		scenarios = append(scenarios, b.onBothShapes("crowd", c.name, 20*time.Minute, c.measure)...)
	}
	if scenarios == nil {
		return
	}
	b.text("## Many tenants and users")
	b.text("%d producers submit %s small jobs over HTTP to an instant provider, for each tenant or user in turn. Each has limits on `rpm` and `tpd` that do not bind. "+
		"CPU is that of all of Weir's processes, NATS and Redis.", producers, count(jobsPerRow*b.rows))
	b.table([]string{"Scenario", "Through", "How many", fmt.Sprint("CPU a job with ", few), "With that many", "Ratio", "Target", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func (c crowdCase) measure(s *site, h shape) ([]string, error) {
	many := min(c.many, jobsPerRow*s.rows)
	base, err := c.cpuPerJob(s, h, few)
	if err != nil {
		return nil, err
	}
	crowded, err := c.cpuPerJob(s, h, many)
	if err != nil {
		return nil, err
	}
	cells := []string{h.String(), count(many), fmt.Sprint(base.Microseconds(), " µs"), fmt.Sprint(crowded.Microseconds(), " µs"), blank, fmt.Sprintf("≤ %g", crowdCost)}
	if base == 0 {
		return append(cells, s.noVerdict()), nil // the system has no /proc
	}
	ratio := float64(crowded) / float64(base)
	cells[4] = fmt.Sprintf("%.2f", ratio)
	return append(cells, s.verdict(ratio <= crowdCost)), nil
}

func (c crowdCase) cpuPerJob(parent *site, h shape, parties int) (cpu time.Duration, err error) {
	s, err := parent.newSite(parent.ctx, fmt.Sprint(c.name, "-", parties), 10*time.Minute)
	if err != nil {
		return 0, err
	}
	defer s.close(&err)
	tenants := slices.Repeat([]string{"plan: ample"}, parties)
	if c.users {
		tenants = []string{"users: {default_plan: ample}"}
	}
	d, provider, err := s.deployTenants(h, sim.Config{}, crowdLimits+tenantsYAML(tenants...))
	if err != nil {
		return 0, err
	}
	n, prompt, before := jobsPerRow*s.rows, sim.Prompt(100, 10), footprintOf(d.servers)
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(producers)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			request := chatRequest(fmt.Sprintf(`"max_tokens":100,"user":"u%d",`, i%parties), prompt)
			return d.post(as(ctx, i%len(tenants)), priority.Standard, task{id: fmt.Sprint("job-", i), request: request})
		})
	}
	if err := group.Wait(); err != nil {
		return 0, fmt.Errorf("submit: %w", err)
	}
	if err := d.awaitResults(n, 5*time.Minute); err != nil {
		return 0, err
	}
	cpu = (footprintOf(d.servers).cpu - before.cpu) / time.Duration(n)
	if answered := provider.Stats().Successes; answered < n {
		return 0, fmt.Errorf("only %d of %d jobs were answered", answered, n)
	}
	return cpu, nil
}
