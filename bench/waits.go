package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	// shortestWait is the least wait whose forecast is scored.
	shortestWait = 5 * time.Second
	burstPeriod  = 20 * time.Second
	burstLength  = 4 * time.Second
	joinPeriod   = 30 * time.Second
	joinersShare = 0.1
	joiners      = 8
	atMostHolds  = 0.95
)

// waitCase is one row of the waits section.
type waitCase struct {
	name, about string
	outputBinds bool
	urgent      float64 // the higher tier's share of the quota
	unsettled   bool    // it comes in bursts, and tenants join
	median, p90 float64 // targets; with no p90, at_most_seconds is not judged either
}

func (b *bench) waits(ctx context.Context) {
	var scenarios []scenario
	for _, c := range []waitCase{
		{name: "steady", about: "Nothing", median: 0.03, p90: 0.1},
		{name: "output", about: "Output tokens bind", outputBinds: true, median: 0.06, p90: 0.15},
		{name: "quarter", about: "A higher tier takes a quarter", urgent: 0.25, median: 0.1},
		{name: "bursts", about: "It does so in bursts, and tenants join", urgent: 0.25, unsettled: true, median: 0.15},
	} {
		scenarios = append(scenarios, b.onBothShapes("waits", "wait-"+c.name, 4*b.duration+5*time.Minute, c.measure)...)
	}
	if scenarios == nil {
		return
	}
	b.text("## Expected wait")
	b.text("At %s tpm, once the opening bucket is spent, jobs arrive at random for %v at one and a half times the quota in all. "+
		"Where output binds, the limit is the `otpm` that allows as many jobs. A burst lasts %v in every %v. "+
		"Every %v a new tenant joins with one batch, and these take %g%% of the quota. "+
		"The error is that of the `expected_seconds` given at submission, against the time until the provider receives the call, for waits of over %v.",
		count(sharedTPM), b.duration, burstLength, burstPeriod, joinPeriod, 100*joinersShare, shortestWait)
	b.table([]string{"Scenario", "Besides a backlog", "Through", "Waits", "Longest", "Median error", "p90 error", "`at_most_seconds` held", "Target", "Met"},
		b.measureAll(ctx, b.parallel, scenarios))
}

// promised is the wait that a job was told, and when.
type promised struct {
	at time.Time
	jobs.Wait
}

func (c waitCase) measure(s *site, h shape) ([]string, error) {
	perSecond := s.trace.perSecond(sim.UpFront, "tpm")
	cfg := sim.Config{Limits: sim.Limits{TPM: sharedTPM}, Latency: usualLatency(), Record: int(perSecond * (300 + 4*s.duration.Seconds()))}
	if c.outputBinds {
		cfg.Type, cfg.Limits = sim.Anthropic, sim.Limits{OTPM: int(sharedTPM * perSecond / s.trace.perSecond(sim.OnUsage, "otpm"))}
	}
	d, provider, err := s.deployTenants(h, cfg, tenantsYAML(make([]string, 2+joiners)...))
	if err != nil {
		return nil, err
	}
	rows := &supply{trace: s.trace}
	if err := d.spendBucket(provider, rows, perSecond); err != nil {
		return nil, err
	}

	var mu sync.Mutex
	told := map[string]promised{}
	flows := c.flows(rand.New(rand.NewPCG(s.seed, 2)), rows, perSecond, s.duration)
	if err := offer(s.ctx, flows, func(ctx context.Context, tier priority.Tier, t task) error {
		answer, err := d.request(ctx, http.MethodPost, d.address+"/v1/jobs", appendJob(nil, t.id, tier, t.request))
		var job jobs.Job
		if err := cmp.Or(err, json.Unmarshal(answer, &job)); err != nil || job.Wait == nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		told[t.id] = promised{time.Now(), *job.Wait}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	if err := awaitCalls(s.ctx, provider, rows.used, 2*s.duration+time.Minute); err != nil {
		return nil, err
	}

	got := scoreWaits(told, callTimes(provider))
	if got.waits == 0 {
		return nil, fmt.Errorf("no job waited over %v; raise -duration", shortestWait)
	}
	target, met := fmt.Sprintf("median < %g%%", 100*c.median), got.median < c.median
	if c.p90 > 0 {
		target += fmt.Sprintf(", p90 < %g%%, held ≥ %g%%", 100*c.p90, 100*atMostHolds)
		met = met && got.p90 < c.p90 && got.held >= atMostHolds
	}
	return []string{
		c.about, h.String(), count(got.waits), fmt.Sprintf("%.0f s", got.longest.Seconds()),
		percent(got.median), percent(got.p90), percent(got.held), target, s.verdict(met),
	}, nil
}

// flows are t0's backlog for the given time, and what overtakes it until it has drained.
func (c waitCase) flows(r *rand.Rand, rows *supply, perSecond float64, d time.Duration) []flow {
	const offered = 1.5
	others := c.urgent
	if c.unsettled {
		others += joinersShare
	}
	flows := []flow{rows.flowOf(r, 0, priority.Standard, (offered-others)*perSecond*d.Seconds(), 0, d)}
	drained := time.Duration(float64(d) * (offered - others) / (1 - others))
	if !c.unsettled {
		return append(flows, rows.flowOf(r, 1, priority.Interactive, c.urgent*perSecond*drained.Seconds(), 0, drained))
	}
	for at := time.Duration(0); at < drained; at += burstPeriod {
		flows = append(flows, rows.flowOf(r, 1, priority.Interactive, c.urgent*perSecond*burstPeriod.Seconds(), at, burstLength))
	}
	for i, at := 0, joinPeriod/2; at < drained; i, at = i+1, at+joinPeriod {
		flows = append(flows, rows.flowOf(r, 2+i%joiners, priority.Standard, joinersShare*perSecond*joinPeriod.Seconds(), at, time.Second))
	}
	return flows
}

type waitScore struct {
	waits             int
	longest           time.Duration
	median, p90, held float64
}

func scoreWaits(told map[string]promised, called map[string]time.Time) (s waitScore) {
	var errs []float64
	for id, p := range told {
		waited := called[id].Sub(p.at)
		if waited <= shortestWait {
			continue
		}
		errs, s.longest = append(errs, math.Abs(p.ExpectedSeconds/waited.Seconds()-1)), max(s.longest, waited)
		if waited.Seconds() <= p.AtMostSeconds {
			s.held++
		}
	}
	if s.waits = len(errs); s.waits > 0 {
		slices.Sort(errs)
		s.median, s.p90, s.held = errs[s.waits/2], errs[s.waits*9/10], s.held/float64(s.waits)
	}
	return s
}
