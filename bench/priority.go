package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	priorityTPM = 2_000_000
	backlog     = 10_000
	urgentShare = 0.1
	urgentWait  = 50 * time.Millisecond
)

func (b *bench) priority(ctx context.Context) {
	var scenarios []scenario
	for _, p := range []struct {
		name, via string
		shape     shape
		submit    submitter
	}{
		{"urgent-fleet", "NATS", b.fleet(), (*deployment).publish},
		{"urgent-serve", "HTTP", serve, (*deployment).post},
	} {
		if b.wants("priority", p.name) {
			scenarios = append(scenarios, scenario{p.name, func(ctx context.Context) ([]string, error) {
				return b.measurePriority(ctx, p.name, p.via, p.shape, p.submit)
			}})
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Priority")
	b.text("At %s tpm, charged up front, batch jobs spend the bucket and leave over %s waiting. "+
		"Then, for %v, interactive jobs that need %g%% of the quota arrive at random moments. "+
		"The wait runs from before a job is submitted until the provider receives its call. The first jobs count like the rest. "+
		"Quota used is lowered by the part of the bucket that is still held for interactive work at the end.",
		count(priorityTPM), count(backlog), b.duration, 100*urgentShare)
	b.table([]string{"Scenario", "Through", "Interactive jobs", "Batch jobs still waiting", "Quota used", "p50", "p99", "Longest", "Target: p99", "Met"},
		b.measureAll(ctx, 1, scenarios))
}

func (b *bench) measurePriority(ctx context.Context, name, via string, h shape, submit submitter) (cells []string, err error) {
	s, err := b.newSite(ctx, name, b.duration+5*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	const sample = 2000
	jobsPerMinute := priorityTPM / (price(sim.UpFront, b.trace.tasks("sample", sample, true))["tpm"] / sample)
	// Beyond the backlog: the opening bucket, the run, and a minute for the flood and the last waits.
	batch := b.trace.tasks("batch", backlog+int(jobsPerMinute*(b.duration.Minutes()+2)), true)
	urgent := b.trace.tasks("urgent", 1+int(urgentShare*jobsPerMinute*b.duration.Minutes()), true)
	provider, u, err := s.startProvider(sim.Config{
		Limits: sim.Limits{TPM: priorityTPM}, Latency: usualLatency(), Record: len(batch) + len(urgent),
	})
	if err != nil {
		return nil, err
	}
	d, err := s.deploy(h, u)
	if err != nil {
		return nil, err
	}
	// Over HTTP, so that an acknowledged job is in the queue and not still in an inbox.
	if err := d.flood((*deployment).post, priority.Batch, batch); err != nil {
		return nil, err
	}
	if err := await(s.ctx, "the batch jobs to spend the bucket", time.Minute, func() error {
		if used := provider.Stats().QuotaUsed; used < 0.9 {
			return fmt.Errorf("%s is used", percent(used))
		}
		return nil
	}); err != nil {
		return nil, err
	}

	submitted := make([]time.Time, len(urgent))
	if err := onSchedule(s.ctx, randomMoments(rand.New(rand.NewPCG(b.seed, 1)), len(urgent), b.duration), func(ctx context.Context, i int) error {
		submitted[i] = time.Now()
		return submit(d, ctx, priority.Interactive, urgent[i])
	}); err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	if err := d.awaitCompleted(urgent); err != nil {
		return nil, err
	}

	received := map[string]time.Time{} // the last call of each job, so that a refused one does not end its wait
	for _, r := range provider.Requests() {
		if r.Time.After(received[r.Tag]) {
			received[r.Tag] = r.Time
		}
	}
	waits := make([]time.Duration, len(urgent))
	for i, t := range urgent {
		waits[i] = received[t.id].Sub(submitted[i])
	}
	waiting, p99 := len(batch)+len(urgent)-len(received), percentile(waits, 0.99)
	return []string{
		fmt.Sprintf("%s, %s", via, h), count(len(urgent)), count(waiting), percent(provider.Stats().QuotaUsed),
		millis(percentile(waits, 0.5)), millis(p99), millis(percentile(waits, 1)),
		fmt.Sprintf("< %d ms", urgentWait.Milliseconds()), b.verdict(p99 < urgentWait && waiting >= backlog),
	}, nil
}

// awaitCompleted waits for some of the jobs, and checks their answers.
func (d *deployment) awaitCompleted(tasks []task) error {
	var outcome audit
	err := await(d.ctx, "the results", time.Minute, func() error {
		// Reading the stream takes CPU from the jobs being timed, so give them time to start.
		if err := pause(d.ctx, 2*time.Second); err != nil {
			return err
		}
		results, err := d.storedResults()
		if err != nil {
			return err
		}
		if outcome = auditResults(tasks, results); outcome.missing > 0 {
			return fmt.Errorf("%d of %d jobs have none", outcome.missing, len(tasks))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return outcome.example
}

// randomMoments gives n moments within span, in order: the arrivals of a Poisson process.
func randomMoments(r *rand.Rand, n int, span time.Duration) []time.Duration {
	moments := make([]time.Duration, n)
	for i := range moments {
		moments[i] = time.Duration(r.Int64N(int64(span)))
	}
	slices.Sort(moments)
	return moments
}
