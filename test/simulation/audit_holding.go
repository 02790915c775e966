package main

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/providers"
)

// lingering is how long a leader may take to give up on an attempt of which no report comes, once its
// worker's link is sound.
const lingering = 2*fleet.WorkerTimeout + 2*fleet.Pulse

// countReservations holds the leader's count between the calls that are surely running and those that
// may be, for all that it has heard.
func (u *audit) countReservations(l *leader) {
	l.books.counted = u.elapsed
	if u.leader != l {
		return
	}
	maps.DeleteFunc(l.books.open, func(_ fleet.TicketID, a *attempt) bool {
		k, since := a.worker, a.ended
		if k.dead {
			since = max(since, k.up.last)
		} else if a.caught {
			since = max(since, min(k.troubledUntil, a.ended+3*longestFault))
		}
		return a.over && u.elapsed-since > lingering
	})
	running := 0
	for _, k := range u.fleet {
		running += countFunc(k.running, func(a *attempt) bool { return !a.excused() })
	}
	switch held := l.sched.Running(); {
	case held < running:
		u.violate(reserved, "%d calls are running on %d reservations", running, held)
	case held > len(l.books.open):
		u.violate(noLeak, "%d reservations are held for %d attempts", held, len(l.books.open))
	}
}

// overfilled sees a ticket reach a worker with no free slot. Only calls that the leader has given up on explain that.
func (u *audit) overfilled(k *worker) {
	if u.elapsed > k.troubledUntil && !slices.ContainsFunc(k.running, (*attempt).excused) {
		u.violate(noLeak, "%s was sent a ticket with all its %d slots in use", k.id, len(k.running))
	}
}

// applied follows the holds in the budget store.
func (u *audit) applied(batch *budget.Batch, reply budget.Reply) {
	for _, r := range batch.Releases {
		delete(u.holds, r.Hold)
	}
	for i, t := range batch.Takes {
		if t.Hold == "" || slices.Contains(reply.Refused, i) {
			continue
		}
		if u.holds[t.Hold] = batch.Epoch; batch.HoldTTL <= 0 || batch.HoldTTL > day {
			u.violate(noLeak, "a hold is to last %s if its leader dies", batch.HoldTTL)
		}
	}
}

// outage is a run of like failures of one model, as a leader has heard them.
type outage struct {
	after    uint64 // only later tickets count, since a breaker does not judge calls from before it closed
	class    providers.Class
	failures int
	tripped  time.Duration // when they became enough
	probe    *attempt
}

func (u *audit) noteHealth(l *leader, a *attempt, o *fleet.Outcome) {
	out := l.books.outages[a.model]
	if out == nil {
		out = &outage{}
		l.books.outages[a.model] = out
	}
	var class providers.Class
	if f := o.Result.Failure; f != nil && f.Class != providers.RateLimited && f.Class != providers.Cancelled {
		class = f.Class
	}
	switch {
	case class == "" || class != out.class:
		*out = outage{after: l.sched.Issued(), class: class}
	case a.ticket.ID.N > out.after && !a.excused():
		if out.failures++; out.failures == u.cfg.Breaker.Failures {
			out.tripped = u.elapsed
			u.outcome.checked["outages"]++
		}
	}
}

// checkBreaker lets one probe a cooldown go to a model that has failed too often in a row.
func (u *audit) checkBreaker(l *leader, a *attempt) {
	out := l.books.outages[a.model]
	if out == nil || out.tripped == 0 || l.planned <= out.tripped {
		return
	}
	if last := out.probe; last != nil && (last.called || !last.over) && !last.excused() && a.planned-last.planned < u.cfg.Breaker.Cooldown {
		u.violate(breakersHold, "after %d failures in a row, %s has had tickets %s apart", out.failures, a.model.Name, a.planned-last.planned)
	}
	out.probe = a
}
