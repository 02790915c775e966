package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/internal/sim"
)

// The targets of the idle section.
const (
	idleCPU    = 0.01
	idleMemory = 60e6
	idleReady  = 300 * time.Millisecond
)

func (b *bench) idle(ctx context.Context) {
	scenarios := b.onBothShapes("idle", "idle", b.duration+5*time.Minute, (*site).rest)
	if scenarios == nil {
		return
	}
	b.text("## Idle")
	b.text("Nothing is sent for %v. CPU and peak memory are those of the busiest and largest of Weir's own processes. "+
		"The time to `/readyz` is the median of five starts of `weir serve`, after `kill -9` and with no data. "+
		"Targets: under %s of a core and %.0f MB, and ready within %v.", b.duration, percent(idleCPU), idleMemory/1e6, idleReady)
	b.table([]string{"Scenario", "CPU", "Peak memory", "Ready again", "Ready the first time", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func (s *site) rest(h shape) ([]string, error) {
	_, u, err := s.startProvider(sim.Config{})
	if err != nil {
		return nil, err
	}
	d, err := s.deploy(h, u)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(d.servers), func(p *process) bool { return p.name == "nats-server" || p.name == "redis-server" })
	before := make([]footprint, len(own))
	for i := range own {
		before[i] = footprintOf(own[i : i+1])
	}
	if err := pause(s.ctx, s.duration); err != nil {
		return nil, err
	}
	var cpu float64
	var peakKB int
	for i := range own {
		after := footprintOf(own[i : i+1])
		cpu, peakKB = max(cpu, (after.cpu-before[i].cpu).Seconds()/s.duration.Seconds()), max(peakKB, after.peakKB)
	}
	met := cpu < idleCPU && float64(peakKB<<10) < idleMemory
	if h != serve {
		return []string{percent(cpu), megabytes(peakKB), blank, blank, s.verdict(met)}, nil
	}
	again, err := d.timeStarts(own[0], "")
	if err != nil {
		return nil, err
	}
	first, err := d.timeStarts(own[0], "weir-data")
	return []string{percent(cpu), megabytes(peakKB), millis(again), millis(first), s.verdict(met && max(again, first) <= idleReady)}, err
}

// timeStarts gives the median time from starting p to its being ready. A folder, if named, is deleted before each.
func (d *deployment) timeStarts(p *process, folder string) (time.Duration, error) {
	times := make([]time.Duration, 5)
	for i := range times {
		if p.kill(); folder != "" {
			if err := os.RemoveAll(filepath.Join(d.dir, folder)); err != nil {
				return 0, err
			}
		}
		began := time.Now()
		if err := p.start(); err != nil {
			return 0, err
		}
		if err := d.awaitProbe(startTimeout); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	return percentile(times, 0.5), nil
}
