package schedule

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/jobs"
)

// bodyCache bounds the jobs' bodies that the leader keeps in memory.
const bodyCache = 32 << 20

// room counts what the queue holds against its bounds.
type room struct {
	jobs, calls holding
	byTenant    map[string]*holding
	results     jobs.Kept
	cached      int
}

type holding struct{ count, bytes int64 }

func (h *holding) add(n int64, spec *jobs.Spec) { h.count, h.bytes = h.count+n, h.bytes+n*spec.Bytes }

func (r *room) take(spec *jobs.Spec, live bool)    { r.change(1, spec, live) }
func (r *room) release(spec *jobs.Spec, live bool) { r.change(-1, spec, live) }

func (r *room) change(n int64, spec *jobs.Spec, live bool) {
	if live {
		r.calls.add(n, spec)
	} else {
		r.jobs.add(n, spec)
	}
	own := r.byTenant[spec.Tenant]
	if own == nil {
		own = &holding{}
		r.byTenant[spec.Tenant] = own
	}
	if own.add(n, spec); own.count == 0 {
		delete(r.byTenant, spec.Tenant)
	}
}

func (r *room) cache(size int) bool {
	if r.cached+size > bodyCache {
		return false
	}
	r.cached += size
	return true
}

func (r *room) uncache(size int) { r.cached -= size }

// full says which bound leaves no room for spec, if one does.
func (r *room) full(bounds config.Queue, terms *config.Plan, spec *jobs.Spec, live bool) *jobs.Error {
	var own holding
	if h := r.byTenant[spec.Tenant]; h != nil {
		own = *h
	}
	refuse := func(what, setting string) *jobs.Error {
		return jobs.Errorf(jobs.CodeQueueFull, "%s is at its limit (%s); send this again later", what, setting)
	}
	switch {
	case terms.MaxQueued > 0 && own.count >= terms.MaxQueued:
		return refuse("this tenant's queue", "max_queued: "+humanize.Comma(terms.MaxQueued)).WithStatus(429)
	case terms.MaxQueuedBytes > 0 && own.bytes+spec.Bytes > int64(terms.MaxQueuedBytes):
		return refuse("this tenant's queue", "max_queued_bytes: "+humanize.IBytes(uint64(terms.MaxQueuedBytes))).WithStatus(429)
	case live && r.calls.count >= bounds.MaxCalls:
		return refuse("the number of live calls", "queue.max_calls: "+humanize.Comma(bounds.MaxCalls))
	case live:
		return nil
	case r.jobs.count >= bounds.MaxJobs:
		return refuse("the queue", "queue.max_jobs: "+humanize.Comma(bounds.MaxJobs))
	case r.jobs.count+r.results.Count >= bounds.MaxResults:
		return refuse("the number of stored results", "queue.max_results: "+humanize.Comma(bounds.MaxResults))
	case r.jobs.bytes+r.results.Bytes+spec.Bytes > int64(bounds.MaxBytes):
		return refuse("the size of stored jobs and results", "queue.max_bytes: "+humanize.IBytes(uint64(bounds.MaxBytes)))
	}
	return nil
}

// Accept takes room for a new job, or says why it is refused. Follow it with AddJob or Vacate.
func (s *Scheduler) Accept(now time.Time, spec *jobs.Spec) *jobs.Error {
	return s.accept(now, &Entry{Spec: *spec})
}

// Occupy takes room for a job that an earlier leader accepted, whatever the bounds are now.
func (s *Scheduler) Occupy(spec *jobs.Spec) { s.room.take(spec, false) }

// Vacate gives back the room of an accepted job that could not be stored.
func (s *Scheduler) Vacate(spec *jobs.Spec) { s.room.release(spec, false) }

// Keep tells the scheduler how much the stored results take.
func (s *Scheduler) Keep(results jobs.Kept) { s.room.results = results }

// KeepOneMore counts a result that was stored since the last Keep.
func (s *Scheduler) KeepOneMore() { s.room.results.Count++ }

func (s *Scheduler) accept(now time.Time, e *Entry) *jobs.Error {
	tenant, ok := s.tenants.Named(e.Spec.Tenant)
	if !ok || s.route(e.Spec.Route) == nil {
		return jobs.Errorf(jobs.CodeUnavailable, "the leading dispatcher does not know this tenant or route; give every process the same config")
	}
	live := e.caller != nil
	refusal := s.room.full(s.cfg.Queue, &tenant.Terms, &e.Spec, live)
	if refusal == nil {
		refusal = s.hopeless(now, e)
	}
	if refusal == nil {
		s.room.take(&e.Spec, live)
	}
	return refusal
}
