package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	chaosProducers = 256
	chaosSlots     = 128 // of each worker
	most429s       = 0.01
	// A cap on money that never binds, so that each call holds a reservation in Redis.
	spendCap = "limits: {usd_per_month: 1000000}\n"
	prices   = "    price: {input: 1, output: 4}\n"
)

func (b *bench) chaos(ctx context.Context) {
	if !b.wants("chaos", "chaos") {
		return
	}
	l := layout{nats: 3, dispatchers: 2, workers: b.workers, proxied: true}
	b.text("## Chaos")
	b.text("%s jobs with webhooks go through %v, faster than the quota refills: half by NATS publish, half by HTTP. "+
		"A producer tries again until its job is acknowledged, and never after. "+
		"Every %v or so (seed %d) a fault begins, and lasts %v to %v: `kill -9` or SIGSTOP of a process of any kind, "+
		"links or NATS routes that are cut, silent or slow, a flush of Redis, a rolling restart, or `kill -9` of all NATS servers. "+
		"A call is in flight until its job's result is stored. Held counts the slots and reservations left at the end.",
		count(b.jobs), l, faultGap, b.seed, shortestFault, longestFault)
	b.table([]string{
		"Scenario", "Faults", "Lasted", "Acknowledged", "Completed", "No result", "Extra results", "Webhooks",
		"Repeated calls", "In flight at the faults", "Quota used", "429s", "Held", "Met",
	}, b.measureAll(ctx, 1, []scenario{{"chaos", func(ctx context.Context) ([]string, error) { return b.measureChaos(ctx, l) }}}))
}

func (b *bench) measureChaos(ctx context.Context, l layout) (cells []string, err error) {
	span := time.Duration(b.faults) * faultGap
	patience := span + 3*time.Minute
	s, err := b.newSite(ctx, "chaos", span+3*patience)
	if err != nil {
		return nil, err
	}
	defer s.close(&err)
	tasks := smallTrace().tasks("job", b.jobs, true)
	cfg := sim.Config{Charging: sim.UpFront, Latency: usualLatency(), Record: 2 * b.jobs}
	cfg.Limits = sizeLimits(cfg, []string{"tpm"}, tasks, span)
	provider, u, err := s.startProvider(cfg)
	if err != nil {
		return nil, err
	}
	s.settings = prices + spendCap + localWebhooks + fmt.Sprintf("worker: {concurrency: %d}\n", chaosSlots)
	d, err := s.deployAs(l, u)
	if err != nil {
		return nil, err
	}
	hooks, err := d.startReceiver(0)
	if err != nil {
		return nil, err
	}

	r, began := rand.New(rand.NewPCG(b.seed, 5)), time.Now()
	blows := planBlows(r, d.faultKinds(), b.faults)
	var fell []time.Time
	group, running := errgroup.WithContext(s.ctx)
	group.Go(func() (err error) {
		fell, err = d.strike(running, blows)
		return err
	})
	group.Go(func() error { return d.awaitHold(running, patience) })
	group.Go(func() error { return d.produce(running, tasks, hooks.url, span, patience) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	b.log.Print("the faults are over, and every job is acknowledged")
	unfinished := d.awaitResults(len(tasks), patience)
	delivery, _, undelivered := hooks.tally(s.ctx, len(tasks), patience)
	lasted := time.Since(began)
	held, leaked := d.awaitRelease()

	results, storedAt := map[string][]gjson.Result{}, map[string]time.Time{}
	if err := await(s.ctx, "the results to be read", startTimeout, func() error {
		clear(results)
		return d.readResults(func(id string, at time.Time, result gjson.Result) {
			results[id], storedAt[id] = append(results[id], result), at
		})
	}); err != nil {
		return nil, err
	}
	a, stats := auditResults(tasks, results), provider.Stats()
	repeated, inFlight := repeatedCalls(stats), inFlightAt(fell, provider.Requests(), storedAt)
	err = errors.Join(unfinished, a.example, undelivered, leaked)
	if a.extra > 0 {
		err = errors.Join(err, fmt.Errorf("%d results are extra", a.extra))
	}
	if repeated > inFlight {
		err = errors.Join(err, fmt.Errorf("%d calls were repeated, but only %d were in flight at the faults", repeated, inFlight))
	}
	if stats.Rate429 >= most429s {
		err = errors.Join(err, fmt.Errorf("%s of calls got 429", percent(stats.Rate429)))
	}
	return []string{
		count(len(fell)), fmt.Sprintf("%.0f s", lasted.Seconds()), count(len(tasks)), count(a.completed), count(a.missing), count(a.extra), delivery[1],
		count(repeated), count(inFlight), percent(stats.QuotaUsed), fmt.Sprintf("%s (%d)", percent(stats.Rate429), stats.RateLimited), count(held), b.verdict(err == nil),
	}, err
}

// smallTrace spares the CPU where the size of requests is beside the point. Its sizes differ, so that
// an answer to another request shows.
func smallTrace() (t trace) {
	for i := range 997 {
		t.sizes = append(t.sizes, size{40 + i%101, 5 + i%53})
	}
	return t
}

// produce submits the tasks within span, most quickly at first, so that the quota soon binds.
func (d *deployment) produce(ctx context.Context, tasks []task, webhook string, span, patience time.Duration) error {
	fronts, began := slices.Concat(d.named(dispatcherName), d.named("serve")), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(chaosProducers)
	for i, t := range tasks {
		share := float64(i) / float64(len(tasks))
		if pause(ctx, time.Duration(0.9*share*share*float64(span))-time.Since(began)) != nil {
			break
		}
		job, tries := notifiedJob(t, webhook), 0
		group.Go(func() error {
			return await(ctx, "an acknowledgement", patience, func() (err error) {
				ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
				defer cancel()
				if tries++; i%2 == 0 {
					_, err = d.js.Publish(ctx, jobs.PublishSubject(priority.Standard, tenant), job)
				} else {
					_, err = d.request(ctx, http.MethodPost, fronts[(i/2+tries)%len(fronts)].address+"/v1/jobs", job)
				}
				return err
			})
		})
	}
	return group.Wait()
}

// inFlightAt counts the calls that had begun at one of the moments, while their job had neither a
// result nor a later call. A call counts once, however many moments it spans.
func inFlightAt(moments []time.Time, calls []sim.Request, storedAt map[string]time.Time) (n int) {
	next := map[string]time.Time{}
	for _, call := range slices.Backward(calls) {
		end := storedAt[call.Tag]
		if later, ok := next[call.Tag]; ok && later.Before(end) {
			end = later
		}
		next[call.Tag] = call.Time
		if slices.ContainsFunc(moments, func(m time.Time) bool { return !m.Before(call.Time) && m.Before(end) }) {
			n++
		}
	}
	return n
}

// holds counts the reservations that Redis has.
func (d *deployment) holds(ctx context.Context) (int, error) {
	client := redis.NewClient(&redis.Options{Addr: d.named(redisName)[0].address, MaxRetries: -1})
	defer client.Close()
	n, err := client.HLen(ctx, "weir:v1:{weir}:holds").Result()
	return int(n), err
}

// awaitHold makes sure that awaitRelease looks in the right place.
func (d *deployment) awaitHold(ctx context.Context, patience time.Duration) error {
	return await(ctx, "a reservation to show in Redis", patience, func() error {
		if n, err := d.holds(ctx); err != nil || n > 0 {
			return err
		}
		return errors.New("it has none")
	})
}

// awaitRelease waits until the leader counts nothing as running and Redis holds nothing for any call.
func (d *deployment) awaitRelease() (held int, err error) {
	err = await(d.ctx, "all to be released", startTimeout/2, func() error {
		holds, err := d.holds(d.ctx)
		body, unread := d.request(d.ctx, http.MethodGet, d.address+"/admin/v1/status", nil)
		var state status.Snapshot
		if err := cmp.Or(err, unread, json.Unmarshal(body, &state)); err != nil {
			return err
		}
		if held = holds + state.Reservations + state.Capacity.Running; held > 0 {
			return fmt.Errorf("%d reservations are left in Redis, and %d with %d slots at the leader", holds, state.Reservations, state.Capacity.Running)
		}
		return nil
	})
	return held, err
}
