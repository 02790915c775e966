package outbox

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/jobs"
)

const (
	// grace is how long tries in flight may go on after their term, while no other worker sends.
	grace        = 2 * time.Second
	savePeriod   = time.Second
	expiryPeriod = time.Minute
)

// term is one worker's time as the sender. All that it holds can be read again from the store.
type term struct {
	*Outbox
	changed chan struct{}
	saved   jobs.Progress

	mu       sync.Mutex
	queue    *queue
	mail     allowance
	scanned  uint64              // the last result that was looked at
	relaying map[uint64]struct{} // results whose deliveries are being stored
}

func (o *Outbox) runTerm(ctx context.Context) error {
	saved, err := o.Store.Progress(ctx)
	if err != nil {
		return err
	}
	t := &term{
		Outbox: o, changed: make(chan struct{}, 1), saved: saved, queue: newQueue(saved.Settled),
		mail: newAllowance(o.MailPerHour, saved.MailClear), scanned: saved.Relayed, relaying: map[uint64]struct{}{},
	}
	afterwards, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var tries sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.relay(ctx) })
	group.Go(func() error { return t.Store.FollowDeliveries(ctx, saved.Settled, t.onDelivery) })
	group.Go(func() error { return t.keepHouse(ctx) })
	t.pump(ctx, func(e *entry) { tries.Go(func() { t.try(afterwards, e) }) })
	err = group.Wait()

	defer time.AfterFunc(grace, cancel).Stop()
	tries.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = t.save(last) // without it, the next sender reads a little more
	return err
}

func (t *term) onDelivery(d jobs.Delivery) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue.see(d); d.State == jobs.DeliveryPending {
		loop.Raise(t.changed)
	}
}

// pump starts each delivery when it is due and has room, until ctx ends.
func (t *term) pump(ctx context.Context, start func(*entry)) {
	for ctx.Err() == nil {
		t.mu.Lock()
		ready, next := t.queue.take(jobs.At(time.Now()))
		t.mu.Unlock()
		for _, e := range ready {
			start(e)
		}
		var alarm <-chan time.Time
		if next != 0 {
			alarm = time.After(time.Until(next.Time()))
		}
		select {
		case <-t.changed:
		case <-alarm:
		case <-ctx.Done():
		}
	}
}

func (t *term) keepHouse(ctx context.Context) error {
	for expired := time.Now(); loop.Pause(ctx, savePeriod); {
		if err := t.save(ctx); err != nil {
			return err
		}
		if t.saved.Settled > 0 && time.Since(expired) > min(t.Retention, expiryPeriod) {
			expired = time.Now()
			if err := t.Store.ExpireDeliveries(ctx, jobs.At(expired.Add(-t.Retention)), t.saved.Settled); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (t *term) save(ctx context.Context) error {
	t.mu.Lock()
	p := jobs.Progress{Relayed: t.scanned, Settled: t.queue.settled(), MailClear: t.mail.snapshot(time.Now())}
	for seq := range t.relaying {
		p.Relayed = min(p.Relayed, seq-1)
	}
	t.mu.Unlock()
	if p.Relayed == t.saved.Relayed && p.Settled == t.saved.Settled && maps.EqualFunc(p.MailClear, t.saved.MailClear, time.Time.Equal) {
		return nil
	}
	if err := t.Store.PutProgress(ctx, p); err != nil {
		return err
	}
	t.saved = p
	return nil
}
