package schedule

import (
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/tenants"
	"github.com/weir/weir/jobs"
)

// Review applies a change to a tenant, or to a suspension within it, to the work that it has.
func (s *Scheduler) Review(now time.Time, c tenants.Change) {
	weight := 0.0
	if t, ok := s.tenants.Named(c.Name); ok {
		weight = t.Terms.Weight
	}
	s.queue.SetWeight(c.Name, weight)
	s.queue.Wake(c.Name, "") // its limits may have been raised
	s.room.each(c.Name, func(e *Entry) {
		if c.Gone {
			s.fail(e, deleted(c.Name))
		} else {
			s.enforce(now, e)
		}
	})
}

// ReviewAll is Review for every tenant, and for the work of any that has gone. Call it before the first Plan.
func (s *Scheduler) ReviewAll(now time.Time) {
	for name := range s.room.byTenant {
		if _, ok := s.tenants.Named(name); !ok {
			s.Review(now, tenants.Change{Name: name, Gone: true})
		}
	}
	for _, t := range s.tenants.All() {
		s.Review(now, tenants.Change{Name: t.Name})
	}
}

// Holds reports whether any work of a tenant has yet to have its result stored.
func (s *Scheduler) Holds(tenant string) bool {
	return s.entries.byTenant[tenant] > 0 || s.room.byTenant[tenant] != nil
}

// enforce keeps a queued entry from starting while its owner is suspended. A job waits that out; a
// live call's caller is told at once.
func (s *Scheduler) enforce(now time.Time, e *Entry) {
	if e.phase != queued || s.recovering {
		return
	}
	tenant, ok := s.tenants.Named(e.Spec.Tenant)
	if !ok {
		s.fail(e, deleted(e.Spec.Tenant))
		return
	}
	suspension, stopped := s.tenants.Suspended(now, tenant, e.Spec.User)
	switch {
	case stopped && e.caller != nil:
		s.fail(e, s.suspended(now, tenant, suspension))
	case stopped && suspension.Until == 0:
		s.queue.Return(now, &e.item, e.Spec.Deadline.Time().Add(time.Hour))
	case stopped:
		s.queue.Return(now, &e.item, suspension.Until.Time())
	case e.held:
		s.queue.Return(now, &e.item, time.Time{})
	}
	e.held = stopped
}

func (s *Scheduler) delayBySuspension(now time.Time, e *Entry, wait *jobs.Wait) {
	if tenant, ok := s.tenants.Named(e.Spec.Tenant); ok {
		if suspension, stopped := s.tenants.Suspended(now, tenant, e.Spec.User); stopped {
			left := max(0, suspension.Until.Time().Sub(now)).Round(time.Second).Seconds()
			wait.ExpectedSeconds, wait.AtMostSeconds, wait.Blocked = wait.ExpectedSeconds+left, wait.AtMostSeconds+left, jobs.Suspended
		}
	}
}

func (s *Scheduler) suspended(now time.Time, t *tenants.Tenant, suspension tenants.Suspension) *jobs.Error {
	scope, reason, remedy := budget.User, "", "ask Weir's operator to lift it"
	if _, whole := s.tenants.Suspended(now, t, ""); whole {
		scope = budget.Tenant
	}
	if suspension.Reason != "" {
		reason = " (" + suspension.Reason + ")"
	}
	left := max(0, suspension.Until.Time().Sub(now))
	if left > 0 {
		remedy = "try again in " + max(left, time.Second).Round(time.Second).String()
	}
	e := jobs.Errorf(jobs.CodeSuspended, "this %s is suspended%s; %s", scope, reason, remedy)
	e.Overrun = &jobs.Overrun{Scope: string(scope), Meter: "suspension", ResetAfterMS: left.Milliseconds()}
	return e
}

func deleted(tenant string) *jobs.Error {
	return jobs.Errorf(jobs.CodeTenantDeleted, "tenant %s was deleted, or is not in the leading dispatcher's config; ask Weir's operator", tenant)
}
