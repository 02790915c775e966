package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/priority"
)

const (
	longestDowntime = time.Second
	// afterthought is how long a second result is given to appear once every job has its first.
	afterthought = 10 * time.Second
)

// crashCase is one row of the crash table.
type crashCase struct {
	name    string
	shape   shape
	victims string // the start of their names
}

func (b *bench) crash(ctx context.Context) {
	var scenarios []scenario
	for _, c := range []crashCase{
		{"kill-dispatcher", b.fleet(), dispatcherName},
		{"kill-workers", b.fleet(), workerName},
		{"kill-nats", b.fleet(), natsName},
		{"kill-redis", b.fleet(), redisName},
		{"kill-any", b.fleet(), ""},
		{"kill-serve", serve, "serve"},
	} {
		if b.wants("crash", c.name) {
			scenarios = append(scenarios, scenario{c.name, func(ctx context.Context) ([]string, error) { return b.measureCrash(ctx, c) }})
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Crashes")
	b.text("%s jobs arrive over %v, faster than the quota refills: half by NATS publish, half by HTTP. "+
		"A producer tries again until its job is acknowledged, and never after. "+
		"At %d random moments (seed %d) a process gets `kill -9`, and is started again within %v. Redis comes back empty. "+
		"The results stream is read %v after the last job ends. Repeated calls are those beyond one a job, 429s aside.",
		count(b.rows), b.duration, b.kills, b.seed, longestDowntime, afterthought)
	b.table([]string{"Scenario", "Weir", "Acknowledged", "Completed", "Failed", "No result", "Extra results", "Repeated calls", "429s", "Target", "Met"},
		b.measureAll(ctx, b.parallel, scenarios))
}

func (b *bench) measureCrash(ctx context.Context, c crashCase) (cells []string, err error) {
	patience := 3*b.duration + 2*time.Minute
	s, err := b.newSite(ctx, c.name, b.duration+2*patience)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	tasks := b.trace.tasks("job", b.rows, true)
	cfg := sim.Config{Charging: sim.UpFront, Latency: usualLatency()}
	cfg.Limits = sizeLimits(cfg, []string{"tpm"}, tasks, b.duration*5/4)
	provider, u, err := s.startProvider(cfg)
	if err != nil {
		return nil, err
	}
	d, err := s.deploy(c.shape, u)
	if err != nil {
		return nil, err
	}

	r := rand.New(rand.NewPCG(b.seed, 2))
	arrivals := randomMoments(r, len(tasks), b.duration)
	group, running := errgroup.WithContext(s.ctx)
	group.Go(func() error { return d.killAtRandom(running, r, c.victims) })
	group.Go(func() error {
		return onSchedule(running, arrivals, func(ctx context.Context, i int) error {
			submit := []submitter{(*deployment).publish, (*deployment).post}[i%2]
			return await(ctx, "an acknowledgement", patience, func() error { return submit(d, ctx, priority.Standard, tasks[i]) })
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	unfinished := d.awaitResults(len(tasks), patience) // the audit counts the jobs that it gave up on
	if err := pause(s.ctx, afterthought); err != nil {
		return nil, err
	}
	results, err := d.storedResults()
	if err != nil {
		return nil, err
	}

	a, stats := auditResults(tasks, results), provider.Stats()
	sound := a.missing+a.extra+a.wrong == 0
	if !sound {
		err = errors.Join(fmt.Errorf("%d jobs have no result and %d a wrong one; %d results are extra", a.missing, a.wrong, a.extra), a.example, unfinished)
	} else if a.example != nil {
		b.log.Print(c.name, ": ", a.example)
	}
	return []string{
		c.shape.String(), count(len(tasks)), count(a.completed), count(a.failed), count(a.missing), count(a.extra),
		count(repeatedCalls(stats)), count(stats.RateLimited), "one result each", b.verdict(sound),
	}, err
}

// killAtRandom kills and restarts the servers whose names start with prefix. It goes through them in
// shuffled rounds, so that none is spared by chance.
func (d *deployment) killAtRandom(ctx context.Context, r *rand.Rand, prefix string) error {
	victims := d.named(prefix)
	began := time.Now()
	for i, moment := range randomMoments(r, d.kills, d.duration) {
		if i%len(victims) == 0 {
			r.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
		}
		if err := pause(ctx, moment-time.Since(began)); err != nil {
			return err
		}
		if err := victims[i%len(victims)].crash(ctx, time.Duration(r.Int64N(int64(longestDowntime)))); err != nil {
			return err
		}
	}
	return nil
}
