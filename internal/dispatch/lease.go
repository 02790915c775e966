package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/internal/fleet"
)

const (
	leaseKey = "lease"
	// A holder admits work for leaseValid after it began a renewal; others take over only when they have
	// seen none for leaseSilence. Each uses its own monotonic clock, so no two need agree on the time.
	leaseValid   = 3 * time.Second
	leaseSilence = 3500 * time.Millisecond
)

var errLeaseLost = errors.New("the lease could not be renewed in time")

// lease is the right to lead, kept by compare-and-swap on one key.
type lease struct {
	kv       jetstream.KeyValue
	holder   string
	epoch    uint64
	revision uint64
	born     time.Time
	until    atomic.Int64 // since born
	// untouched is set while this is the first holding of the lease that the process has seen.
	untouched bool
}

type leaseRecord struct {
	Holder string `json:"holder"` // empty once released
	Epoch  uint64 `json:"epoch"`
}

func newLease(kv jetstream.KeyValue, seat string) *lease {
	return &lease{kv: kv, holder: cmp.Or(seat, ulid.Make().String()), born: time.Now()}
}

func (l *lease) valid() bool { return time.Since(l.born) < time.Duration(l.until.Load()) }

// acquire waits until the lease is free, its own or silent, and takes it under a new epoch.
func (l *lease) acquire(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher, err := l.kv.Watch(ctx, leaseKey)
	if err != nil {
		return fmt.Errorf("watch the lease: %w", err)
	}
	defer func() { _ = watcher.Stop() }() // it has stopped already if ctx ended
	var current leaseRecord
	l.revision, l.untouched = 0, l.epoch == 0
	for caughtUp := false; !caughtUp || (current.Holder != "" && current.Holder != l.holder); {
		select {
		case entry, open := <-watcher.Updates():
			if !open {
				return errors.New("the watch on the lease ended")
			}
			if caughtUp = caughtUp || entry == nil; entry != nil {
				l.revision, current = entry.Revision(), leaseRecord{}
				_ = json.Unmarshal(entry.Value(), &current) // a deleted lease is a free one
				l.untouched = l.untouched && (current.Holder == "" || current.Holder == l.holder)
			}
		case <-time.After(leaseSilence):
			caughtUp, current.Holder = true, ""
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// Tied to the clock, so that epochs still rise for a Redis that outlives NATS's data.
	l.epoch = max(current.Epoch+1, uint64(time.Now().UnixMilli()))
	return l.write(ctx, l.holder)
}

func (l *lease) write(ctx context.Context, holder string) error {
	began := time.Since(l.born)
	ctx, cancel := context.WithTimeout(ctx, leaseValid)
	defer cancel()
	value, _ := json.Marshal(leaseRecord{Holder: holder, Epoch: l.epoch})
	revision, err := l.kv.Update(ctx, leaseKey, value, l.revision)
	if err != nil {
		return fmt.Errorf("write the lease: %w", err)
	}
	l.revision = revision
	l.until.Store(int64(began + leaseValid))
	return nil
}

// keep renews the lease until ctx ends or a renewal fails, calling renewed after each.
func (l *lease) keep(ctx context.Context, renewed func()) error {
	for renewed(); pause(ctx, fleet.Pulse); renewed() {
		// Left to finish when ctx ends, so that release knows the revision.
		if err := l.write(context.WithoutCancel(ctx), l.holder); err != nil {
			return fmt.Errorf("%w: %w", errLeaseLost, err)
		}
	}
	return ctx.Err()
}

// release lets the next leader in at once. If it fails, the next one waits out the silence.
func (l *lease) release(ctx context.Context) {
	_ = l.write(ctx, "")
	l.until.Store(0)
}
