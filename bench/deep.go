package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// The deep section's sizes and targets.
const (
	deepLanes   = 1000
	shallowJobs = 30 * deepLanes
	deepMemory  = 512e6
	deepReady   = 10 * time.Second
	deepRate    = 0.7
	deepLatency = 10 * time.Millisecond

	trickle, torrent = "rpm: 60}", "rpm: 100000000}"
)

// depth is what a backlog costs.
type depth struct {
	peakKB             int
	ready              time.Duration
	perSecond          float64
	read, cancel, wait time.Duration // p99
}

func (b *bench) deep(ctx context.Context) {
	scenarios := b.onBothShapes("deep", "deep", time.Hour, func(s *site, h shape) ([]string, error) {
		shallow, err := s.backlogApart(h, shallowJobs)
		if err != nil {
			return nil, err
		}
		d, err := s.backlogApart(h, b.backlog)
		if err != nil {
			return nil, err
		}
		ratio := d.perSecond / shallow.perSecond
		// weir serve holds the store too, which the target for a dispatcher's memory leaves out.
		fits := h == serve || float64(d.peakKB<<10) < deepMemory
		return []string{
			megabytes(d.peakKB), fmt.Sprintf("%.1f s", d.ready.Seconds()),
			fmt.Sprintf("%s against %s: %.2f×", count(int(d.perSecond)), count(int(shallow.perSecond)), ratio),
			millis(d.read), millis(d.cancel), millis(d.wait),
			b.verdict(fits && d.ready <= deepReady && ratio >= deepRate && max(d.read, d.cancel, d.wait) < deepLatency),
		}, nil
	})
	if scenarios == nil {
		return
	}
	b.text("## A deep queue")
	b.text("%s jobs of 1 KB wait behind a quota, from %s tenants who each submit all of theirs in turn, so that fair order is far from stored order. "+
		"One client reads, cancels and asks for waits. The leader is then killed and started again with no limit that binds, "+
		"and its rate is set against that for a queue of %s. Memory is the peak of the dispatcher, or of `weir serve` with its NATS. "+
		"Targets: a dispatcher under %.0f MB, ready within %v, a rate of %g× or more, and each p99 under %v.",
		count(b.backlog), count(deepLanes), count(shallowJobs), deepMemory/1e6, deepReady, deepRate, deepLatency)
	b.table([]string{"Scenario", "Peak memory", "Ready after a kill", "Jobs a second", "Read p99", "Cancel p99", "Wait p99", "Met"}, b.measureAll(ctx, 1, scenarios))
}

func megabytes(kb int) string { return count(kb<<10/1e6) + " MB" }

// backlogApart measures a backlog on a deployment of its own.
func (s *site) backlogApart(h shape, n int) (r depth, err error) {
	own, err := s.newSite(s.ctx, "backlog", time.Hour)
	if err != nil {
		return r, err
	}
	defer own.close(&err)
	d, provider, err := own.deployTenants(h, sim.Config{},
		"    limits: {"+trickle+"\nqueue: {max_jobs: 10000000, job_wait: 8760h}\n"+tenantsYAML(slices.Repeat([]string{"weight: 1"}, deepLanes)...))
	if err != nil {
		return r, err
	}
	if err := d.fillLanes(n); err != nil {
		return r, err
	}
	if err := d.probeBacklog(n, &r); err != nil {
		return r, err
	}
	leader := d.servers[slices.IndexFunc(d.servers, func(p *process) bool { return p.address == d.address })]
	r.peakKB = footprintOf([]*process{leader}).peakKB
	leader.kill()
	config := leader.argv[slices.Index(leader.argv, "-c")+1]
	text, err := os.ReadFile(filepath.Join(d.dir, config))
	if err != nil {
		return r, err
	}
	if err := d.write(config, strings.Replace(string(text), trickle, torrent, 1)); err != nil {
		return r, err
	}
	began := time.Now()
	if err := leader.start(); err != nil {
		return r, err
	}
	if err := d.awaitProbe(5 * time.Minute); err != nil {
		return r, err
	}
	r.ready = time.Since(began)
	r.perSecond, err = callRate(d.ctx, provider, min(n*8/10, 150_000))
	r.peakKB = max(r.peakKB, footprintOf([]*process{leader}).peakKB)
	return r, err
}

// awaitProbe polls /readyz closely enough to time a start by.
func (d *deployment) awaitProbe(limit time.Duration) error {
	for began := time.Now(); ; {
		_, err := d.request(d.ctx, http.MethodGet, d.address+"/readyz", nil)
		if err == nil || time.Since(began) > limit || pause(d.ctx, max(2*time.Millisecond, time.Since(began)/100)) != nil {
			return err
		}
	}
}

// fillLanes queues n jobs, lane after lane, with ids as long as those that Weir makes.
func (d *deployment) fillLanes(n int) error {
	request := requestOf(1000, `"max_tokens":64,`)
	group, ctx := errgroup.WithContext(d.ctx)
	group.SetLimit(512)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			subject := jobs.APISubject(fmt.Sprint("t", i*deepLanes/n), "submit")
			reply, err := d.js.Conn().Request(subject, appendJob(nil, fmt.Sprintf("job-%022d", i), priority.Standard, request), callTimeout)
			if err == nil && !gjson.GetBytes(reply.Data, "id").Exists() {
				return fmt.Errorf("refused: %.300s", reply.Data)
			}
			return err
		})
	}
	return group.Wait()
}

func (d *deployment) probeBacklog(n int, r *depth) error {
	const samples = 1000
	random := rand.New(rand.NewPCG(d.seed, 0))
	for _, probe := range []struct {
		into         *time.Duration
		method, path string
		field        string // that the answer must have
	}{
		{&r.read, http.MethodGet, "/v1/jobs/{id}", "status"},
		{&r.wait, http.MethodGet, "/v1/wait?model=" + model, "position"},
		{&r.cancel, http.MethodPost, "/v1/jobs/{id}/cancel", "finished_at"},
	} {
		times := make([]time.Duration, samples)
		for sample := range times {
			i, began := random.IntN(n), time.Now()
			path := strings.Replace(probe.path, "{id}", fmt.Sprintf("job-%022d", i), 1)
			answer, err := d.request(as(d.ctx, i*deepLanes/n), probe.method, d.address+path, nil)
			if err != nil {
				return err
			}
			if times[sample] = time.Since(began); !gjson.GetBytes(answer, probe.field).Exists() {
				return fmt.Errorf("%s has no %s: %.300s", path, strconv.Quote(probe.field), answer)
			}
		}
		*probe.into = percentile(times, 0.99)
	}
	return nil
}

// callRate times the provider's next n calls, after a twentieth as many for a warm-up.
func callRate(ctx context.Context, provider *sim.Server, n int) (float64, error) {
	reach := func(calls int) (int, time.Time, error) {
		for {
			if now := provider.Stats().Calls; now >= calls {
				return now, time.Now(), nil
			} else if err := pause(ctx, 20*time.Millisecond); err != nil {
				return 0, time.Time{}, err
			}
		}
	}
	first, began, err := reach(provider.Stats().Calls + n/20)
	if err != nil {
		return 0, err
	}
	last, ended, err := reach(first + n)
	return float64(last-first) / ended.Sub(began).Seconds(), err
}
