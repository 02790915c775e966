package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/internal/tenants"
	"github.com/weir/weir/jobs"
)

// shareInboxes readies the inboxes for several tenants, now or when the second is made. A lone tenant
// can clash with nobody, and so keeps the use of Nats-Msg-Id.
func (n *Node) shareInboxes(ctx context.Context, store *jobs.Store, directory *tenants.Directory, log *slog.Logger) {
	changed := make(chan struct{}, 1)
	n.onClose(directory.Follow(func(tenants.Change) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}))
	var again <-chan time.Time
	try := func(ctx context.Context) (done bool) {
		if !directory.Shared() {
			return false
		}
		err := store.ShareInboxes(ctx)
		if err != nil && again == nil {
			log.Warn("one tenant's Nats-Msg-Id can still hide another's publish; trying again", "error", err)
		}
		again = time.After(time.Second)
		return err == nil
	}
	if try(ctx) {
		return
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	var waiting sync.WaitGroup
	waiting.Go(func() {
		for done := false; !done; done = try(life) {
			select {
			case <-changed:
			case <-again:
			case <-life.Done():
				return
			}
		}
	})
	n.onClose(func() {
		stop()
		waiting.Wait()
	})
}
