package dispatch

import (
	"context"
	"time"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/loop"
)

// trimRequests lets the requests of unanswered jobs take only the room that jobs and results leave
// under queue.max_bytes, so that keeping them never has a new job refused.
func (t *term) trimRequests(ctx context.Context) error {
	for settled := int64(-1); loop.Pause(ctx, fleet.Pulse); {
		var room int64
		if t.read(func(time.Time) { room = t.sched.SpareBytes() }); room == settled {
			continue
		}
		// A failure is tried again at the next pulse; one that lasts is reported by the loops that it stops.
		if again, err := t.Store.TrimRequests(ctx, room); again || err != nil {
			room = -1
		}
		settled = room
	}
	return ctx.Err()
}
