package front

import (
	"context"

	"github.com/weir/weir/internal/batch"
	"github.com/weir/weir/internal/fleet"
)

// NewDesk gives the Files and Batch API, with this front's way to the leader.
func (f *Front) NewDesk() *batch.Desk {
	return batch.NewDesk(batch.Options{
		Config: f.Config, Tenants: f.Tenants, Store: f.Store, Log: f.Log,
		Ask: func(ctx context.Context, req *fleet.Request) *fleet.Reply {
			reply, _ := f.ask(ctx, req) // a refusal is also in its reply
			return reply
		},
	})
}
