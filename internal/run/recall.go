package run

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/loop"
	"github.com/weir/weir/jobs"
)

// recallers is how many jobs are asked after at once.
const recallers = 32

// recall takes jobs, given newest first, off the server. It cancels those that are queued, and waits
// for and keeps the results of those that have started, which are paid for either way.
func (r *runner) recall(ctx context.Context, list []*sent) error {
	asking, askCtx := errgroup.WithContext(ctx)
	asking.SetLimit(recallers)
	var ending errgroup.Group
	for _, s := range list {
		asking.Go(func() error {
			job, err := r.cancelQueued(askCtx, s, 0)
			if err == nil {
				ending.Go(func() error { return r.collect(ctx, s, job) })
			}
			return err
		})
	}
	err := asking.Wait()
	if late := ending.Wait(); err == nil {
		return late
	}
	return err
}

// cancelQueued waits up to d for a job to end, then cancels it unless it is running.
func (r *runner) cancelQueued(ctx context.Context, s *sent, d time.Duration) (*jobs.Job, error) {
	job, err := r.api.read(ctx, s.Job, d)
	if refused(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil || job.Status != jobs.Queued {
		return job, err
	}
	return r.api.cancel(ctx, s.Job)
}

// collect waits for a recalled job to end. job is nil if the server does not have it.
func (r *runner) collect(ctx context.Context, s *sent, job *jobs.Job) (err error) {
	for job != nil && !job.Status.Ended() {
		if !loop.Pause(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
		if job, err = r.cancelQueued(ctx, s, time.Second); err != nil {
			return err
		}
	}
	switch {
	case job == nil && !s.inherited:
		return nil // its submission may yet arrive, so the next run must look for it
	case job == nil || job.Status == jobs.Cancelled:
		return r.book.withdraw(s)
	}
	return r.settle(&s.note, job)
}

// unwanted lists the jobs of an earlier run that must not be left to run: those of lines that are
// gone or changed, and under a cap all of them, because the purse has not let them through.
func (r *runner) unwanted() ([]*sent, error) {
	var list []*sent
	for _, s := range r.book.outstanding() {
		wanted, err := r.book.plan.has(s.Key)
		if err != nil {
			return nil, err
		}
		if !wanted || r.MaxUSD > 0 {
			list = append(list, s)
		}
	}
	return list, nil
}
