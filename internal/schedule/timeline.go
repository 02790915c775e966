package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/jobs"
)

// Timeline gives a job's attempts so far, the one that is running included.
func (e *Entry) Timeline(now time.Time) jobs.Timeline {
	if e.past == nil {
		return nil
	}
	if a := e.attempt; a != nil && a.id.N != 0 {
		return e.past.timeline.With(a.describe(now, jobs.Running))
	}
	return e.past.timeline
}

// lastTimeline is the timeline of a job that the leader is ending.
func (e *Entry) lastTimeline(now time.Time) jobs.Timeline {
	timeline := e.Timeline(now)
	if last := len(timeline) - 1; last >= 0 && timeline[last].Outcome == jobs.Running {
		timeline[last].Outcome = jobs.Interrupted
	}
	return timeline
}

func (a *attempt) describe(now time.Time, outcome jobs.Outcome) jobs.Attempt {
	h := a.entry.past
	return jobs.Attempt{
		Number: h.calls, StartedAt: h.latest, DurationMS: max(0, int64(jobs.At(now)-h.latest)),
		Model: a.model.Name, Account: a.key.account, Worker: a.worker.id, Outcome: outcome, Limits: jobs.LimitHeaders(a.readings),
	}
}

// remember adds an attempt that did not end its job to the job's timeline. o is nil if its worker was lost.
func (a *attempt) remember(now time.Time, o *fleet.Outcome) {
	if a.entry.caller != nil {
		return
	}
	shown := a.describe(now, jobs.WorkerLost)
	if o != nil {
		shown.Outcome, shown.DurationMS = jobs.Interrupted, o.Took.Milliseconds()
		if f := o.Result.Failure; f != nil && !o.Declined {
			shown.Outcome, shown.Status, shown.Error, shown.RetryAfter = jobs.Outcome(f.Class), f.Status, f.Message, f.RetryAfter.Milliseconds()
		}
	}
	a.entry.past.timeline = a.entry.past.timeline.With(shown)
}

// InProgress gives the first jobs after a sequence that have an attempt, of one tenant or ("") of all.
func (s *Scheduler) InProgress(tenant string, after uint64, limit int) (found []*Entry) {
	for _, a := range s.attempts {
		if e := a.entry; e.attempt == a && e.caller == nil && e.Seq > after && cmp.Or(tenant, e.Spec.Tenant) == e.Spec.Tenant {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return found[:min(len(found), limit)]
}
