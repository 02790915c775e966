package batch

import (
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/internal/tenants"
)

// maxRunning bounds the memory that one tenant's batches take. Its later ones wait with only a mailbox.
const maxRunning = 64

// attend makes sure that a batch has a run or a place in line for one, and that the run knows if the
// batch is cancelled. Like the rest of this file, it needs Runner.mu.
func (r *Runner) attend(ctx context.Context, b *batchRecord) {
	box := r.running[b.ID]
	if box == nil {
		box = r.enrol(ctx, b)
	}
	if b.Status == cancelling && !box.cancelled {
		box.cancelled = true
		loop.Raise(box.wake)
	}
	if box.validating = b.Status == validating; !box.validating {
		box.start()
	}
	r.advance(b.Tenant)
}

func (r *Runner) enrol(ctx context.Context, b *batchRecord) *mailbox {
	id, tenant := b.ID, b.Tenant
	life, stop := context.WithCancel(ctx)
	box := &mailbox{
		key: b.key(), tenant: tenants.NameOf(tenant), input: b.Input.ID, wake: make(chan struct{}, 1), stop: stop,
		heldForEnded: nothingHeld, heldForTaken: nothingHeld,
	}
	box.start = func() {
		if box.started {
			return
		}
		box.started, box.heldForTaken = true, 0
		r.tasks.Go(func() {
			defer stop()
			// When the term ends the mailbox stays, and with it the hold on results, for the last sweep.
			if r.persist(life, box); ctx.Err() == nil {
				r.locked(func() { r.dismiss(id, tenant) })
				loop.Raise(r.untidy)
			}
		})
	}
	r.running[id], r.lineup[tenant] = box, slices.Insert(r.lineup[tenant], r.placeOf(tenant, box), box)
	return box
}

func (r *Runner) placeOf(tenant string, box *mailbox) int {
	place, _ := slices.BinarySearchFunc(r.lineup[tenant], box, func(a, b *mailbox) int { return strings.Compare(a.key, b.key) })
	return place
}

func (r *Runner) dismiss(id, tenant string) {
	place := r.placeOf(tenant, r.running[id])
	delete(r.running, id)
	if r.lineup[tenant] = slices.Delete(r.lineup[tenant], place, place+1); len(r.lineup[tenant]) == 0 {
		delete(r.lineup, tenant)
	}
	r.advance(tenant)
}

// advance starts the first of a tenant's batches that is not validated yet. Since it is the only one,
// tenants take turns at the validator.
func (r *Runner) advance(tenant string) {
	front := r.lineup[tenant][:min(len(r.lineup[tenant]), maxRunning)]
	if i := slices.IndexFunc(front, func(box *mailbox) bool { return box.validating }); i >= 0 && r.caughtUp {
		front[i].start()
	}
}

// catchUp notes that every unfinished batch has its mailbox.
func (r *Runner) catchUp() {
	r.caughtUp = true
	for tenant := range r.lineup {
		r.advance(tenant)
	}
	loop.Raise(r.untidy)
}
