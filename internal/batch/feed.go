package batch

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/requestfile"
	"github.com/weir/weir/jobs"
)

const (
	// Lines are sent in groups, which the leader stores under one fsync.
	maxGroup      = 512
	maxGroupBytes = 4 << 20
	// withdrawEvery is how often a stopped batch cancels its queued jobs, as a running one may be queued again.
	withdrawEvery = time.Second
)

// feeder is a run's place in its input.
type feeder struct {
	nextRaw func() (requestfile.Raw, error, bool)
	read    int     // lines
	waiting []offer // read, and not taken by the queue

	group     int // how many to offer at once; small while the queue refuses
	backoff   time.Duration
	retryAt   time.Time
	refused   jobs.Code // the last refusal's
	withdrawn time.Time // when queued jobs were last cancelled
	erased    int       // the closed lines before this one have no result left
}

// offer is a line on its way to the queue.
type offer struct {
	n       int
	record  *jobs.Record
	refusal *jobs.Error
}

func (r *run) startFeeding(ctx context.Context) (stop func()) {
	r.group = maxGroup
	r.nextRaw, stop = iter.Pull2(func(yield func(requestfile.Raw, error) bool) {
		err := requestfile.Each(r.Input.readFrom(ctx, r.runner.files, 0), func(raw requestfile.Raw) error {
			if !yield(raw, nil) {
				return errEnough
			}
			return nil
		})
		if !errors.Is(err, errEnough) {
			yield(requestfile.Raw{}, cmp.Or(err, errDeleted)) // no line past the last is ever asked for
		}
	})
	return stop
}

func (r *run) overdue() bool { return !time.Now().Before(r.Deadline.Time()) }

// feed offers the queue one group of lines, and says when to call it again if no job ends before.
func (r *run) feed(ctx context.Context) (time.Time, error) {
	known := r.findTenant()
	if err := r.readAhead(ctx); err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	switch {
	case r.Status == cancelling || r.overdue():
		return r.windDown(ctx)
	case len(r.waiting) == 0 && (len(r.open) == 0 || r.Next < r.Total && len(r.open) <= window/2):
		return now, nil // lines that could not be sent have just been closed
	case len(r.waiting) == 0:
		return r.Deadline.Time(), nil
	case now.Before(r.retryAt):
		return r.retryAt, nil
	}
	hindrance, err := jobs.Errorf(jobs.CodeTenantDeleted, "its tenant is not in the config"), error(nil)
	if known {
		hindrance, err = r.send(ctx)
	}
	if err != nil {
		return time.Time{}, err
	}
	if hindrance == nil {
		r.group, r.backoff = min(2*r.group, maxGroup), 0
		if r.HeldBy != "" && r.group == maxGroup || r.read == r.Next && len(r.waiting) == 0 {
			r.holdBy(&jobs.Error{})
		}
		return now, nil
	}
	r.holdBy(hindrance)
	r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
	r.retryAt = time.Now().Add(r.backoff)
	return r.retryAt, r.makeRoom(ctx, hindrance)
}

// holdBy records why lines are not being sent, unless only the figures in the message have changed.
func (r *run) holdBy(hindrance *jobs.Error) {
	if hindrance.Code != r.refused || (hindrance.Message == "") != (r.HeldBy == "") {
		r.refused, r.HeldBy = hindrance.Code, hindrance.Message
		r.changed()
	}
}

// readAhead fills waiting with open lines that have not been sent. One that can no longer be, as after
// a change of its tenant's plan, is closed.
func (r *run) readAhead(ctx context.Context) error {
	var size int64
	for _, o := range r.waiting {
		size += o.record.Spec.Bytes
	}
	for ; r.read < r.Next && len(r.waiting) < r.group && size < maxGroupBytes; r.read++ {
		raw, err, _ := r.nextRaw()
		if err != nil {
			return err
		}
		l := r.open[r.read]
		if l == nil || l.sent {
			continue
		}
		o := offer{n: r.read}
		if l.name, o.record, o.refusal = r.prepare(o.n, raw); o.refusal == nil {
			r.waiting, size = append(r.waiting, o), size+o.record.Spec.Bytes
		} else if err := r.settle(ctx, o.n, &jobs.Job{Status: jobs.Failed, Error: o.refusal}); err != nil {
			return err
		}
	}
	return nil
}

// send offers the queue the first waiting lines. If some must go on waiting, it gives the reason.
func (r *run) send(ctx context.Context) (hindrance *jobs.Error, err error) {
	if err := r.checkRoom(ctx); err != nil {
		if hindrance, ok := errors.AsType[*jobs.Error](err); ok {
			return hindrance, nil
		}
		return nil, err
	}
	group := r.waiting[:min(r.group, len(r.waiting))]
	if err := inParallel(len(group), maxGroup, func(i int) error { return r.submit(ctx, &group[i]) }); err != nil {
		return nil, err
	}
	var again []offer
	for _, o := range group {
		switch {
		case o.refusal == nil:
			r.open[o.n].sent = true
		case passes(o.refusal):
			again, hindrance = append(again, o), o.refusal
		default:
			if err := r.settle(ctx, o.n, &jobs.Job{Status: jobs.Failed, Error: o.refusal}); err != nil {
				return nil, err
			}
		}
	}
	if r.waiting = append(again, r.waiting[len(group):]...); hindrance != nil {
		r.group = max(1, len(group)-len(again))
	}
	return hindrance, nil
}

// submit sets o's refusal, or clears it.
func (r *run) submit(ctx context.Context, o *offer) error {
	// A large body is stored anew for each try, since the leader deletes those that no job uses.
	record := new(*o.record)
	if err := r.runner.Store.Spill(ctx, record); err != nil {
		return err
	}
	reply, err := r.ask(ctx, o.n, fleet.Request{Verb: fleet.Submit, Record: record})
	if err != nil {
		return err
	}
	if reply.Err == nil && !reply.Existing {
		r.runner.Telemetry.AcceptPart(&record.Spec)
	}
	if blob := record.Spec.Blob; blob != "" && (reply.Err != nil || reply.Existing) {
		err = r.runner.Store.DeleteBody(ctx, blob)
	}
	if o.refusal = reply.Err; err == nil && reply.Existing {
		_, _, err = r.noteResult(ctx, o.n)
	}
	return err
}

// passes reports whether a refusal is of the moment, and holds for the lines behind this one too.
func passes(refusal *jobs.Error) bool {
	switch refusal.Code {
	case jobs.CodeQuota, jobs.CodeSuspended:
		return refusal.Overrun == nil || refusal.Scope != string(budget.User) && refusal.Scope != string(budget.Session)
	case jobs.CodeQueueFull, jobs.CodeWaitTooLong, jobs.CodeUnavailable, jobs.CodeRouteUnavailable, jobs.CodeTenantDeleted:
		return true
	default:
		return false
	}
}

// makeRoom erases results that are already in the output, when it is stored results that fill the queue.
// Otherwise they are left to expire with the rest, which costs far less.
func (r *run) makeRoom(ctx context.Context, hindrance *jobs.Error) error {
	if hindrance.Overrun == nil || hindrance.Meter != "queue.max_results" && hindrance.Meter != "queue.max_bytes" {
		return nil
	}
	var closed []int
	for ; r.erased < r.Next && r.open[r.erased] == nil && len(closed) < window; r.erased++ {
		closed = append(closed, r.erased)
	}
	if len(closed) == 0 {
		return nil
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	return r.erase(ctx, closed)
}

// windDown closes the lines of a cancelled or overdue batch that have not started.
func (r *run) windDown(ctx context.Context) (time.Time, error) {
	if time.Since(r.withdrawn) >= withdrawEvery {
		var sent []int
		for n, l := range r.open {
			if l.sent {
				sent = append(sent, n)
			}
		}
		slices.Sort(sent) // those that would start next go first
		if err := inParallel(len(sent), window, func(i int) error {
			_, err := r.ask(ctx, sent[i], fleet.Request{Verb: fleet.Cancel, Status: jobs.Queued})
			return err
		}); err != nil {
			return time.Time{}, err
		}
		r.withdrawn = time.Now()
	}
	unsent := r.waiting
	r.waiting, r.group = nil, maxGroup
	overflowing, err := r.overflowing(ctx)
	if err != nil {
		return time.Time{}, err
	}
	for _, o := range unsent {
		if overflowing {
			r.omit(o.n)
		} else if err := r.settle(ctx, o.n, &jobs.Job{Status: jobs.Cancelled}); err != nil {
			return time.Time{}, err
		}
	}
	if len(unsent) > 0 || len(r.open) == 0 {
		return time.Now(), nil
	}
	return r.withdrawn.Add(withdrawEvery), nil
}
