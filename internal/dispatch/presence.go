package dispatch

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/jobs"
)

// peer is another dispatcher, as the leader last heard from it.
type peer struct {
	status.Dispatcher
	seen time.Time
}

func introduce() status.Dispatcher {
	host, _ := os.Hostname() // it is only shown
	return status.Dispatcher{ID: ulid.Make().String(), Host: host, Started: jobs.At(time.Now())}
}

// attend tells the leader that this dispatcher is up. Nothing but the status depends on it.
func (d *Dispatcher) attend(ctx context.Context) {
	for up := true; ; up = loop.Pause(ctx, 2*fleet.Pulse) {
		if !up || d.leading.Load() == nil {
			_ = fleet.Send(d.NATS, fleet.PresenceSubject, &fleet.Presence{Dispatcher: d.self, Leaving: !up})
		}
		if !up {
			return
		}
	}
}

func (l *lookout) onPresence(p *fleet.Presence, _ string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peers[p.ID] = (peer{p.Dispatcher, time.Now()}); p.Leaving {
		delete(l.peers, p.ID)
	}
}

// dispatchers must be called with l.mu held.
func (l *lookout) dispatchers(self status.Dispatcher) []status.Dispatcher {
	maps.DeleteFunc(l.peers, func(id string, p peer) bool { return id == self.ID || time.Since(p.seen) > fleet.WorkerTimeout })
	self.Leading = true
	all := []status.Dispatcher{self}
	for _, p := range l.peers {
		all = append(all, p.Dispatcher)
	}
	slices.SortFunc(all, func(a, b status.Dispatcher) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
