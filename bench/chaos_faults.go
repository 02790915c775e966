package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	faultGap = 5 * time.Second
	// Some faults pass unnoticed, and others outlast the lease, a worker's timeout and a NATS election.
	shortestFault, longestFault = time.Second, 9 * time.Second
)

// fault is one kind of mishap.
type fault struct {
	name   string
	victim string // the start of its name
	strike func(ctx context.Context, victim *process, lasting time.Duration) error
}

// faultKinds has an order in which even the first few make a varied run.
func (d *deployment) faultKinds() []fault {
	kill := func(ctx context.Context, p *process, t time.Duration) error { return p.crash(ctx, t) }
	killWeir := func(ctx context.Context, p *process, t time.Duration) error {
		p.kill()
		return errors.Join(pause(ctx, t), d.restart(ctx, p))
	}
	freeze := func(ctx context.Context, p *process, t time.Duration) error { return p.freeze(ctx, t) }
	links := func(others string, h harm) func(context.Context, *process, time.Duration) error {
		return func(ctx context.Context, p *process, t time.Duration) error { return d.harmLinks(ctx, p, others, h, t) }
	}
	roll := func(prefix string) func(context.Context, *process, time.Duration) error {
		return func(ctx context.Context, _ *process, _ time.Duration) error { return d.roll(ctx, d.named(prefix)) }
	}
	silence, slow := toxic("timeout", `{}`), toxic("latency", `{"latency":150,"jitter":100}`)
	return []fault{
		{"kill -9", natsName, kill},
		{"kill -9", workerName, killWeir},
		{"SIGSTOP", dispatcherName, freeze},
		{"flush", redisName, flush},
		{"cut links to NATS", workerName, links(natsName, sever)},
		{"kill -9", dispatcherName, killWeir},
		{"SIGSTOP", natsName, freeze},
		{"SIGSTOP", workerName, freeze},
		{"kill -9", redisName, kill},
		{"slow links to NATS", dispatcherName, links(natsName, slow)},
		{"cut routes", natsName, links(natsName, sever)},
		{"rolling restart", workerName, roll(workerName)},
		{"SIGSTOP", redisName, freeze},
		{"silent links to NATS", dispatcherName, links(natsName, silence)},
		{"slow routes", natsName, links(natsName, slow)},
		{"silent links to NATS", workerName, links(natsName, silence)},
		{"cut links", redisName, links(dispatcherName, sever)},
		{"rolling restart", dispatcherName, roll(dispatcherName)},
		{"silent routes", natsName, links(natsName, silence)},
		{"slow links to NATS", workerName, links(natsName, slow)},
		{"slow links", redisName, links(dispatcherName, slow)},
		{"cut links to NATS", dispatcherName, links(natsName, sever)},
		{"kill -9 of all", natsName, d.blackout},
	}
}

func flush(ctx context.Context, p *process, _ time.Duration) error {
	client := redis.NewClient(&redis.Options{Addr: p.address})
	defer client.Close()
	return client.FlushAll(ctx).Err()
}

// blackout kills every NATS server at once.
func (d *deployment) blackout(ctx context.Context, _ *process, lasting time.Duration) error {
	var group errgroup.Group
	for _, p := range d.named(natsName) {
		group.Go(func() error { return p.crash(ctx, lasting/4) })
	}
	return group.Wait()
}

// blow is a fault with its time and victim.
type blow struct {
	fault
	at, lasting time.Duration
	pick        int
}

// planBlows goes through the kinds in shuffled rounds, so that none is left out by chance.
func planBlows(r *rand.Rand, kinds []fault, n int) []blow {
	var blows []blow
	for len(blows) < n {
		round := slices.Clone(kinds[:min(len(kinds), n-len(blows))])
		r.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		for _, f := range round {
			at := time.Duration((float64(len(blows)) + r.Float64()) * float64(faultGap))
			blows = append(blows, blow{f, at, shortestFault + time.Duration(r.Int64N(int64(longestFault-shortestFault))), r.IntN(1 << 20)})
		}
	}
	return blows
}

// strike carries out the blows and gives the moments at which they fell. Those on one kind of process
// take turns, and overlap with the rest.
func (d *deployment) strike(ctx context.Context, blows []blow) ([]time.Time, error) {
	fell, began := make([]time.Time, len(blows)), time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, kind := range []string{natsName, redisName, dispatcherName, workerName} {
		group.Go(func() error {
			for i, b := range blows {
				if b.victim != kind {
					continue
				}
				if err := pause(ctx, b.at-time.Since(began)); err != nil {
					return err
				}
				victims := d.named(kind)
				victim := victims[b.pick%len(victims)]
				if kind == dispatcherName && b.pick%3 != 0 {
					victim = d.leader()
				}
				d.log.Printf("fault %d: %s, %s, %.1f s", i+1, b.name, victim.name, b.lasting.Seconds())
				fell[i] = time.Now()
				if err := b.strike(ctx, victim, b.lasting); err != nil {
					return errors.Join(fmt.Errorf("fault %d, %s, failed", i+1, b.name), err)
				}
			}
			return nil
		})
	}
	return fell, group.Wait()
}
