package dispatch

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/internal/schedule"
	"github.com/weir/weir/jobs"
)

// What it may cost to keep queued jobs' waits up to date on the bus, however many are queued.
const (
	followedJobs    = 20_000 // shared among the shelves, from the front of each
	looksPerSecond  = 4000
	looksPerLock    = 50
	eventsPerSecond = 200
	readCost        = 5        // in events, of reading a job's metadata,
	bytesPerEvent   = 64 << 10 // and more for a large body
	reviewPause     = 250 * time.Millisecond
)

// A wait has changed materially when the start that it foretells has moved by both of these.
const (
	materialShift = 2 * time.Second
	materialShare = 0.2 // of the wait
	// quietSpell is the least time between two such events for one job.
	quietSpell = 5 * time.Second
)

// promise is what a job's followers were last told.
type promise struct {
	start, quietUntil time.Time
	blocked           jobs.Blockage
}

func promiseOf(now time.Time, w *jobs.Wait) promise {
	return promise{start: now.Add(w.Expected()), blocked: w.Blocked}
}

func (p promise) brokenBy(now time.Time, next promise) bool {
	switch {
	case now.Before(p.quietUntil):
		return false
	case p.blocked != "" || next.blocked != "":
		return p.blocked != next.blocked // the seconds are only those to the next probe
	}
	shift := next.start.Sub(p.start).Abs()
	return shift > materialShift && shift.Seconds() > materialShare*min(next.start.Sub(now).Seconds(), p.start.Sub(now).Seconds())
}

// waitReview is the memory of announceWaits.
type waitReview struct {
	*term
	looks, events *rate.Limiter
	told          map[*schedule.Entry]promise
	lastJob       uint64 // as of the last pass
}

// announceWaits publishes a queued job again when its wait has changed materially.
func (t *term) announceWaits(ctx context.Context) error {
	r := waitReview{term: t, looks: rate.NewLimiter(looksPerSecond, looksPerSecond/4), events: rate.NewLimiter(eventsPerSecond, eventsPerSecond)}
	t.read(func(time.Time) { r.lastJob = t.shelves.lastJob })
	for loop.Pause(ctx, reviewPause) {
		if err := r.pass(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *waitReview) pass(ctx context.Context) error {
	var followed []*schedule.Entry
	known := r.lastJob
	r.read(func(time.Time) { followed, r.lastJob = r.shelves.fronts(followedJobs), r.shelves.lastJob })
	before := r.told
	r.told = make(map[*schedule.Entry]promise, len(followed))
	for len(followed) > 0 {
		n := min(len(followed), looksPerLock)
		if err := r.looks.WaitN(ctx, n); err != nil {
			return err
		}
		var changed []*schedule.Entry
		r.read(func(now time.Time) {
			for _, e := range followed[:n] {
				wait := r.sched.State(now, e).Wait
				if wait == nil {
					continue
				}
				current := promiseOf(now, wait)
				last, ok := before[e]
				if !ok && e.Seq > known {
					last = current // its intake has only just announced it
				}
				if r.told[e] = last; last.brokenBy(now, current) {
					changed = append(changed, e)
				}
			}
		})
		for _, e := range changed {
			if err := r.announce(ctx, e); err != nil {
				return err
			}
		}
		followed = followed[n:]
	}
	return nil
}

func (r *waitReview) announce(ctx context.Context, e *schedule.Entry) error {
	var spec jobs.Spec
	r.read(func(time.Time) { spec = e.Spec.Full() })
	cost := 1
	if !spec.Bare {
		cost = min(readCost+int(spec.Bytes/bytesPerEvent), eventsPerSecond)
	}
	if err := r.events.WaitN(ctx, cost); err != nil {
		return err
	}
	var body jobs.Body
	if !spec.Bare {
		var err error
		if body, err = r.Store.Body(ctx, e.Seq, &spec); err != nil {
			return ctx.Err() // it has ended, or the next pass tries again
		}
	}
	// Published under the lock, so that it cannot follow the news that the job has started.
	r.read(func(now time.Time) {
		if state := r.sched.State(now, e); state.Wait != nil {
			r.Store.Announce(state.Job(jobs.Body{Metadata: body.Metadata}))
			told := promiseOf(now, state.Wait)
			told.quietUntil = now.Add(quietSpell)
			r.told[e] = told
		}
	})
	return nil
}

// fronts gives the first jobs of each shelf, about limit in all. Short shelves leave their part to long ones.
func (s *shelves) fronts(limit int) (entries []*schedule.Entry) {
	var all []*shelf
	for _, own := range s.byTenant {
		all = slices.AppendSeq(all, maps.Values(own))
	}
	slices.SortFunc(all, func(a, b *shelf) int { return len(a.entries) - len(b.entries) })
	for i, sh := range all {
		part := max(1, (limit-len(entries))/(len(all)-i))
		entries = append(entries, sh.entries[:min(len(sh.entries), part)]...)
	}
	return entries
}
