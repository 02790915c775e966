package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/internal/sim"
)

const upkeepJobs = 400

// chore is something that an operator does to a Weir with jobs queued. It gives the calls that it must repeat.
type chore struct {
	name   string
	layout layout
	older  bool // it begins with the binaries of -from
	do     func(rig, *receiver) (repeats int, err error)
}

func (b *bench) upkeep(ctx context.Context) {
	one, cluster := layout{nats: 1}, layout{nats: 3, dispatchers: 2, workers: 2}
	var scenarios []scenario
	for _, c := range []chore{
		{"restore-serve", one, false, rig.restore},
		{"restore-cluster", cluster, false, rig.restore},
		{"upgrade-serve", one, true, rig.upgrade},
		{"upgrade-fleet", layout{nats: 1, dispatchers: 2, workers: 2}, true, rig.upgrade},
	} {
		if (!c.older || b.from != "" || b.list) && b.wants("upkeep", c.name) {
			scenarios = append(scenarios, scenario{c.name, func(ctx context.Context) ([]string, error) { return b.measureChore(ctx, c) }})
		}
	}
	if scenarios == nil {
		return
	}
	b.text("## Backup and upgrade")
	b.text("Each begins with %d jobs with webhooks, most of them still queued. To restore, all is stopped, copied and started; once the jobs have ended, "+
		"it is stopped again and started from the copy, so the jobs that were queued then run a second time. "+
		"To upgrade, one process after another is restarted with the newer binary.", upkeepJobs)
	b.table([]string{"Scenario", "Queued at the start", "Webhooks", "Repeated calls", "Target", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func (b *bench) measureChore(ctx context.Context, c chore) (cells []string, err error) {
	s, err := b.newSite(ctx, c.name, 10*time.Minute)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	if c.older {
		s.programs = b.from
	}
	s.settings = prices + spendCap + localWebhooks + "worker: {concurrency: 8}\n"
	r, err := s.deployRig(c.layout, sim.Config{Latency: sim.Latency{Base: time.Second / 2}})
	if err != nil {
		return nil, err
	}
	hooks, err := r.startReceiver(0)
	if err != nil {
		return nil, err
	}
	tasks := smallTrace().tasks("job", upkeepJobs, true)
	if err := errors.Join(r.produce(s.ctx, tasks, hooks.url, 0, startTimeout), r.awaitResults(upkeepJobs/10, startTimeout)); err != nil {
		return nil, err
	}
	queued := upkeepJobs - r.provider.Stats().Calls
	expected, err := c.do(r, hooks)
	if err != nil {
		return nil, err
	}
	err = r.completed(tasks, 2*startTimeout)
	repeated := repeatedCalls(r.provider.Stats())
	if repeated != expected {
		err = errors.Join(err, fmt.Errorf("%d calls were repeated, not %d", repeated, expected))
	}
	delivery, _, undelivered := hooks.tally(s.ctx, upkeepJobs, startTimeout)
	err = errors.Join(err, undelivered)
	return []string{count(queued), delivery[1], count(repeated), fmt.Sprint("one result each, ", expected, " repeats"), b.verdict(err == nil)}, err
}

// stopped runs do while every process is stopped: Weir's first, so that it can store what it holds.
func (r rig) stopped(do func() error) error {
	for _, p := range slices.Backward(r.servers) {
		if err := p.terminate(); err != nil {
			return err
		}
	}
	if err := do(); err != nil {
		return err
	}
	for _, p := range r.servers {
		if err := p.start(); err != nil {
			return err
		}
	}
	return await(r.ctx, "Weir to be ready", startTimeout, r.ready)
}

// copyData replaces the folders in one place, which are the servers' data, with those in another.
func copyData(to, from string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if target := filepath.Join(to, entry.Name()); entry.IsDir() {
			err = errors.Join(err, os.RemoveAll(target), os.CopyFS(target, os.DirFS(filepath.Join(from, entry.Name()))))
		}
	}
	return err
}

func (r rig) restore(hooks *receiver) (repeats int, err error) {
	backup := r.dir + "-backup"
	err = r.stopped(func() error {
		repeats = upkeepJobs - r.provider.Stats().Calls
		return copyData(backup, r.dir)
	})
	if err == nil {
		err = r.awaitResults(upkeepJobs, 2*startTimeout)
	}
	if err != nil {
		return 0, err
	}
	return repeats, r.stopped(func() error {
		hooks.forgetIDs() // a job that runs again has a new result, and so a new webhook
		return copyData(r.dir, backup)
	})
}

func (r *receiver) forgetIDs() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.ids)
}

// upgrade takes the kinds in turn, so that each runs for a while beside older ones of the other.
func (r rig) upgrade(*receiver) (repeats int, err error) {
	order := r.servers
	if workers := r.named(workerName); len(workers) > 0 {
		dispatchers := r.named(dispatcherName)
		order = slices.Concat(workers[:1], dispatchers, workers[1:])
	}
	for _, p := range order {
		p.argv[0] = filepath.Join(r.bin, filepath.Base(p.argv[0]))
		if err := errors.Join(r.roll(r.ctx, []*process{p}), pause(r.ctx, 2*time.Second)); err != nil {
			return 0, err
		}
	}
	return 0, nil
}
