package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	overloadFactor = 10
	overloadQueue  = 2000
	refusalTime    = 5 * time.Millisecond
	memoryGrowth   = 0.1
	overloadUsed   = 0.98
)

// overloadSpan is five minutes at the default -duration.
func (b *bench) overloadSpan() time.Duration { return b.duration * 10 / 3 }

func (b *bench) overload(ctx context.Context) {
	scenarios := b.onBothShapes("overload", "tenfold", b.overloadSpan()+5*time.Minute, measureOverload)
	if scenarios == nil {
		return
	}
	b.text("## Overload")
	b.text("For %v, jobs arrive over HTTP at %d times a quota of %s tpm, with `queue.max_jobs` %s. "+
		"Memory is the resident set of all of Weir's processes, NATS and Redis, at its highest in the third quarter of the run and in the last.",
		b.overloadSpan().Round(time.Second), overloadFactor, count(sharedTPM), count(overloadQueue))
	b.table([]string{"Scenario", "Through", "Offered", "Refused", "Refusal p50", "Refusal p99", "Memory", "Quota used", "Target: p99, growth, used", "Met"},
		b.measureAll(ctx, 1, scenarios))
}

func measureOverload(s *site, h shape) ([]string, error) {
	cfg := sim.Config{Limits: sim.Limits{TPM: sharedTPM}, Latency: usualLatency()}
	d, provider, err := s.deployTenants(h, cfg, tenantsYAML("")+fmt.Sprintf("queue: {max_jobs: %d}\n", overloadQueue))
	if err != nil {
		return nil, err
	}
	span, pool := s.overloadSpan(), s.trace.tasks("job", s.rows, false)
	offered := int(overloadFactor * s.trace.perSecond(sim.UpFront, "tpm") * span.Seconds())

	var mu sync.Mutex
	var refusals []time.Duration
	var peakKB [4]int // in each quarter
	moments := randomMoments(rand.New(rand.NewPCG(s.seed, 4)), offered, span)
	if err := onSchedule(s.ctx, moments, func(ctx context.Context, i int) error {
		body := appendJob(nil, fmt.Sprint("job-", i), priority.Standard, pool[i%len(pool)].request)
		began := time.Now()
		answer, err := d.request(ctx, http.MethodPost, d.address+"/v1/jobs", body)
		took := time.Since(began)
		mu.Lock()
		defer mu.Unlock()
		if quarter := 4 * i / offered; i%100 == 0 {
			peakKB[quarter] = max(peakKB[quarter], residentKB(d.servers))
		}
		if jobs.Code(gjson.GetBytes(answer, "error.code").Str) == jobs.CodeQueueFull {
			refusals, err = append(refusals, took), nil
		}
		return err
	}); err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	if len(refusals) == 0 {
		return nil, fmt.Errorf("none of %d jobs was refused; raise -duration", offered)
	}
	used, p99 := provider.Stats().QuotaUsed, percentile(refusals, 0.99)
	cells := []string{
		h.String(), count(offered), count(len(refusals)), millis(percentile(refusals, 0.5)), millis(p99),
		fmt.Sprintf("%d MiB, then %d MiB", peakKB[2]>>10, peakKB[3]>>10), percent(used),
		fmt.Sprintf("< %v, ≤ %g%%, ≥ %g%%", refusalTime, 100*memoryGrowth, 100*overloadUsed),
	}
	if peakKB[2] == 0 {
		return append(cells, s.noVerdict()), nil
	}
	return append(cells, s.verdict(p99 < refusalTime && float64(peakKB[3]) <= (1+memoryGrowth)*float64(peakKB[2]) && used >= overloadUsed)), nil
}

// residentKB is zero on a system with no /proc.
func residentKB(processes []*process) (sum int) {
	for _, p := range processes {
		kb, _ := procKB(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), "VmRSS")
		sum += kb
	}
	return sum
}
