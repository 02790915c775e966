package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	takeovers  = 5 // of each kind; the row has the slowest
	bystanders = 20
	// outlastsLease is a pause after which another dispatcher leads.
	outlastsLease = 6 * time.Second
)

// rig is a small fleet whose provider remembers its calls.
type rig struct {
	*deployment
	provider *sim.Server
}

// drill is one row of the takeover table. Its run gives what was measured, and whether that meets the target.
type drill struct {
	name, target string
	workers      int
	provider     sim.Config
	run          func(rig) (found string, met bool, err error)
}

func lasting(d time.Duration) sim.Config { return sim.Config{Latency: sim.Latency{Base: d}} }

func (b *bench) takeover(ctx context.Context) {
	longCall := b.duration / 2
	if b.long {
		longCall = longRun
	}
	kill := func(p *process) error { p.kill(); return nil }
	var scenarios []scenario
	for _, d := range []drill{
		{"leader-kill", "work starts again within 5 s", 2, lasting(5 * time.Second), func(r rig) (string, bool, error) { return r.replaceLeaders(kill, 5*time.Second) }},
		{"leader-stop", "within 0.5 s", 2, lasting(5 * time.Second), func(r rig) (string, bool, error) { return r.replaceLeaders((*process).terminate, time.Second/2) }},
		{"leader-pause", "no overspend", 2, sim.Config{Latency: usualLatency(), Limits: sim.Limits{RPM: 600}}, rig.pauseLeaders},
		{"long-call", "one call", 2, lasting(longCall), rig.outlastLeaders},
		{"worker-kill", "its jobs start again within 10 s", 2, lasting(3 * time.Second), rig.loseWorkers},
		{"worker-killer", "`worker_lost`, for it alone", 1, lasting(2 * time.Second), rig.runKiller},
	} {
		if b.wants("takeover", d.name) {
			scenarios = append(scenarios, scenario{d.name, func(ctx context.Context) ([]string, error) { return b.measureDrill(ctx, d) }})
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Takeover")
	b.text("Two dispatchers share one NATS server. A time is the longest of %d, from the signal to the provider's next call. "+
		"`leader-pause` stops each leader for %v while the quota binds. In `long-call`, leaders are killed, paused and stopped in turn during a call of %v. "+
		"In `worker-killer`, the only worker is killed whenever one job starts, and %d others run beside that job.",
		takeovers, outlastsLease, longCall, bystanders)
	b.table([]string{"Scenario", "Found", "Target", "Met"}, b.measureAll(ctx, b.parallel, scenarios))
}

func (b *bench) measureDrill(ctx context.Context, d drill) (cells []string, err error) {
	s, err := b.newSite(ctx, d.name, d.provider.Latency.Base+5*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	s.settings = "    timeouts: {total: 1h}\n"
	d.provider.Record = 1 << 16
	r, err := s.deployRig(layout{nats: 1, dispatchers: 2, workers: d.workers}, d.provider)
	if err != nil {
		return nil, err
	}
	found, met, err := d.run(r)
	if found == "" {
		return nil, err
	}
	return []string{found, d.target, b.verdict(met && err == nil)}, err
}

// deployRig gives a provider with no limits an ample one, so that Weir need not begin by feeling for it.
func (s *site) deployRig(l layout, cfg sim.Config) (rig, error) {
	cfg.Limits = cmp.Or(cfg.Limits, sim.Limits{RPM: 1_000_000, TPM: 1_000_000_000})
	provider, u, err := s.startProvider(cfg)
	if err != nil {
		return rig{}, err
	}
	d, err := s.deployAs(l, u)
	return rig{d, provider}, err
}

// callsOf gives the times at which the provider was called for a task.
func (r rig) callsOf(t task) (times []time.Time) {
	for _, call := range r.provider.Requests() {
		if call.Tag == t.id {
			times = append(times, call.Time)
		}
	}
	return times
}

// awaitCall gives the time of a task's nth call.
func (r rig) awaitCall(t task, n int) (at time.Time, err error) {
	err = await(r.ctx, "a call", startTimeout, func() error {
		times := r.callsOf(t)
		if len(times) < n {
			return fmt.Errorf("%s has had %d of %d", t.id, len(times), n)
		}
		at = times[n-1]
		return nil
	})
	return at, err
}

// start submits a task and gives the time of its first call.
func (r rig) start(t task) (time.Time, error) {
	if err := r.publish(r.ctx, priority.Standard, t); err != nil {
		return time.Time{}, err
	}
	return r.awaitCall(t, 1)
}

// completed waits for the tasks, which must be all that were submitted, to have their right answers.
func (d *deployment) completed(tasks []task, patience time.Duration) error {
	if err := d.awaitResults(len(tasks), patience); err != nil {
		return err
	}
	results, err := d.storedResults()
	return cmp.Or(err, auditResults(tasks, results).example)
}

func repeatedCalls(stats sim.Stats) int { return stats.Calls - stats.RateLimited - len(stats.ByTag) }

// completedOnce also wants no call to have been repeated.
func (r rig) completedOnce(tasks []task) error {
	err := r.completed(tasks, 2*startTimeout)
	if n := repeatedCalls(r.provider.Stats()); n > 0 {
		err = errors.Join(err, fmt.Errorf("%d calls were repeated", n))
	}
	return err
}

func (r rig) replaceLeaders(end func(*process) error, target time.Duration) (string, bool, error) {
	tasks := smallTrace().tasks("job", 2*takeovers, true)
	var longest time.Duration
	for pair := range slices.Chunk(tasks, 2) {
		if _, err := r.start(pair[0]); err != nil { // it runs through the takeover
			return "", false, err
		}
		leader, signalled := r.leader(), time.Now()
		if err := end(leader); err != nil {
			return "", false, err
		}
		called, err := r.start(pair[1])
		if err := cmp.Or(err, r.revive(r.ctx, leader)); err != nil {
			return "", false, err
		}
		longest = max(longest, called.Sub(signalled))
	}
	return fmt.Sprintf("%.2f s", longest.Seconds()), longest <= target, r.completedOnce(tasks)
}

func (r rig) pauseLeaders() (string, bool, error) {
	const pauses = 3
	tasks := smallTrace().tasks("job", 900, true) // the opening bucket, and 30 s of refill
	if err := r.flood((*deployment).publish, priority.Standard, tasks); err != nil {
		return "", false, err
	}
	for range pauses {
		if err := errors.Join(pause(r.ctx, 3*time.Second), r.leader().freeze(r.ctx, outlastsLease)); err != nil {
			return "", false, err
		}
	}
	err := r.completedOnce(tasks)
	stats := r.provider.Stats()
	return fmt.Sprintf("%s of the quota used, %d 429s", percent(stats.QuotaUsed), stats.RateLimited), stats.RateLimited == 0, err
}

func (r rig) outlastLeaders() (string, bool, error) {
	tasks := smallTrace().tasks("job", 1, true)
	_, err := r.start(tasks[0])
	blows := []func(*process) error{
		func(p *process) error { return p.crash(r.ctx, outlastsLease) },
		func(p *process) error { return p.freeze(r.ctx, outlastsLease) },
		func(p *process) error { return r.roll(r.ctx, []*process{p}) },
	}
	n := 0
	for ; err == nil && r.provider.Stats().InFlight > 0; n++ {
		err = errors.Join(blows[n%len(blows)](r.leader()), pause(r.ctx, time.Second))
	}
	if err != nil {
		return "", false, err
	}
	err = r.completedOnce(tasks)
	return fmt.Sprintf("%d call, through %d takeovers", len(r.callsOf(tasks[0])), n), true, err
}

// killWorkers kills them all, since any may have the job in question, and starts them again.
func (r rig) killWorkers() error {
	var group errgroup.Group
	for _, p := range r.named(workerName) {
		group.Go(func() error { return p.crash(r.ctx, 0) })
	}
	return group.Wait()
}

func (r rig) loseWorkers() (string, bool, error) {
	tasks := smallTrace().tasks("job", takeovers, true)
	var longest time.Duration
	for _, t := range tasks {
		_, err := r.start(t)
		killed := time.Now()
		if err := cmp.Or(err, r.killWorkers()); err != nil {
			return "", false, err
		}
		again, err := r.awaitCall(t, 2)
		if err := cmp.Or(err, r.awaitEnd(t)); err != nil {
			return "", false, err
		}
		longest = max(longest, again.Sub(killed))
	}
	return fmt.Sprintf("%.2f s", longest.Seconds()), longest <= 10*time.Second, r.completed(tasks, startTimeout)
}

func (r rig) awaitEnd(t task) error {
	_, err := r.request(r.ctx, http.MethodGet, r.address+"/v1/jobs/"+t.id+"?wait=30", nil)
	return err
}

func (r rig) runKiller() (string, bool, error) {
	tasks := smallTrace().tasks("job", 1+bystanders, true)
	for _, t := range tasks {
		if err := r.publish(r.ctx, priority.Standard, t); err != nil {
			return "", false, err
		}
	}
	kills := 0
	for r.awaitResults(len(tasks), 0) != nil {
		err := pause(r.ctx, 100*time.Millisecond)
		if err == nil && len(r.callsOf(tasks[0])) > kills {
			kills++
			err = r.killWorkers()
		}
		if err != nil {
			return "", false, err
		}
	}
	results, err := r.storedResults()
	if err != nil {
		return "", false, err
	}
	code, others := results[tasks[0].id][0].Get("error.code").Str, auditResults(tasks[1:], results).completed
	return fmt.Sprintf("`%s` after %d workers; %d others completed", code, kills, others), jobs.Code(code) == jobs.CodeWorkerLost && others == bystanders, nil
}
