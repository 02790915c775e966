package outbox

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/jobs"
)

const (
	// Results are followed one by one only while some have targets. Otherwise they are passed over
	// in bulk every scanPeriod, which costs the jobs that notify nobody far less.
	followFor  = 10 * time.Second
	scanPeriod = 2 * time.Second
	maxRelays  = 512
)

// relay turns the results that have targets into deliveries.
func (t *term) relay(ctx context.Context) error {
	relays, ctx := errgroup.WithContext(ctx)
	relays.SetLimit(maxRelays + 1)
	visit := func(r jobs.Result) bool {
		t.mu.Lock()
		if t.scanned = r.Seq; r.Notice != nil {
			t.relaying[r.Seq] = struct{}{}
		}
		t.mu.Unlock()
		if r.Notice != nil {
			relays.Go(func() error { return t.relayOne(ctx, r) })
		}
		return true
	}
	// Only this goroutine writes t.scanned, so it reads it without the lock.
	relays.Go(func() error {
		for {
			reached, err := t.Store.ScanOwing(ctx, t.scanned, visit)
			if err != nil {
				return err
			}
			t.mu.Lock()
			t.scanned = reached
			t.mu.Unlock()
			select {
			case <-t.owed:
				if err := t.follow(ctx, visit); err != nil {
					return err
				}
			case <-time.After(scanPeriod):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return relays.Wait()
}

// follow visits results as they are stored, until none has had targets for followFor.
func (t *term) follow(ctx context.Context, visit func(jobs.Result) bool) error {
	busy, cancel := context.WithCancel(ctx)
	defer cancel()
	quiet := time.AfterFunc(followFor, cancel)
	defer quiet.Stop()
	err := t.Store.FollowResults(busy, t.scanned, func(r jobs.Result) bool {
		if r.Notice != nil {
			quiet.Reset(followFor)
		}
		return visit(r)
	})
	if busy.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (t *term) relayOne(ctx context.Context, r jobs.Result) error {
	// A result that has gone was erased, and whoever erased it stored its deliveries.
	whole, err := t.Store.Result(ctx, r.Tenant, r.ID)
	if err == nil {
		err = t.Store.Relay(ctx, whole)
	}
	if err != nil && !errors.Is(err, jobs.ErrNotFound) {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.relaying, r.Seq)
	return nil
}
