package dispatch

import (
	"context"
	"time"

	"github.com/weir/weir/internal/control"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/loop"
)

// keepTallies stores the count of each drill as it grows, for fronts to show and for the next leader.
func (t *term) keepTallies(ctx context.Context) error {
	for loop.Pause(ctx, fleet.Pulse/2) {
		var tallies map[string]control.Tally
		t.read(func(now time.Time) { tallies = t.sched.DrillTallies(now) })
		for model, tally := range tallies {
			if !t.lease.valid() {
				break
			}
			if refusal := t.Tenants.SetTally(ctx, model, tally); refusal != nil && ctx.Err() == nil {
				t.Log.Warn("a drill's figures are not stored yet", "model", model, "error", refusal)
			}
		}
	}
	return ctx.Err()
}
