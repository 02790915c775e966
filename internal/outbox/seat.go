package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/loop"
)

// The sender is whoever seatKey names, for as long as it answers pings, so an idle fleet writes nothing.
// Two senders at once, as after a pause, only repeat some tries: each write expects the version it read.
const (
	seatKey     = "outbox.sender"
	seatCheck   = 500 * time.Millisecond
	pingTimeout = 3 * time.Second
)

var errUnseated = errors.New("another worker has become the sender")

func pingSubject(id string) string { return "weir.fleet.v1.outbox." + id }

// stand sends whenever this worker has the seat.
func (o *Outbox) stand() {
	for going := true; going; going = loop.Pause(o.life, seatCheck) {
		revision, seated := o.claim(o.life)
		if !seated {
			continue
		}
		group, ctx := errgroup.WithContext(o.life)
		group.Go(func() error { return o.hold(ctx, revision) })
		group.Go(func() error { return o.runTerm(ctx) })
		if err := group.Wait(); o.life.Err() == nil {
			o.Log.Warn("stopped sending notifications; none is lost", "reason", err)
		}
	}
}

// claim takes the seat if it is free, or its holder is dead or silent.
func (o *Outbox) claim(ctx context.Context) (revision uint64, seated bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*pingTimeout)
	defer cancel()
	value, revision, err := o.Store.ReadState(ctx, seatKey)
	holder := string(value)
	if err != nil || holder == o.id {
		return revision, err == nil
	}
	if holder != "" {
		ping, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		_, err := o.NATS.RequestWithContext(ping, pingSubject(holder), nil)
		if !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, context.DeadlineExceeded) {
			return 0, false
		}
	}
	revision, err = o.Store.State().Update(ctx, seatKey, []byte(o.id), revision)
	return revision, err == nil
}

// hold returns once the seat is another's.
func (o *Outbox) hold(ctx context.Context, revision uint64) error {
	for loop.Pause(ctx, 2*seatCheck) {
		if _, current, err := o.Store.ReadState(ctx, seatKey); err == nil && current > revision {
			return errUnseated
		}
	}
	return ctx.Err()
}
