package client

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/jobs"
)

// Nothing is stored on the subjects that announce a job, so it is also read now and then.
const (
	watchPeriod = time.Second
	waitPeriod  = 10 * time.Second
)

// Wait gives a job once it has ended. It lasts through any outage, until ctx ends; the job runs on regardless.
func (c *Client) Wait(ctx context.Context, id string) (jobs.Job, error) {
	last := jobs.Job{ID: id}
	for job, err := range c.follow(ctx, id, jobs.ResultSubject, waitPeriod) {
		if err != nil {
			return last, err
		}
		last = job
	}
	return last, nil
}

// Watch yields a job as it is now and whenever it has changed, its wait included. It stops after the
// ended job or an error. A state that passes quickly may be skipped.
func (c *Client) Watch(ctx context.Context, id string) iter.Seq2[jobs.Job, error] {
	return c.follow(ctx, id, jobs.EventSubject, watchPeriod)
}

func (c *Client) follow(ctx context.Context, id string, subject func(tenant, id string) string, period time.Duration) iter.Seq2[jobs.Job, error] {
	return func(yield func(jobs.Job, error) bool) {
		if !jobs.ValidID(id) {
			yield(jobs.Job{}, jobs.Errorf(jobs.CodeNotFound, "there is no job %.130q; an id is letters, digits, '_' or '-'", id))
			return
		}
		// Subscribed first, so that nothing falls between the reading and the listening.
		news := make(chan *nats.Msg, 16)
		sub, err := c.nc.ChanSubscribe(subject(c.tenant, id), news)
		if err != nil {
			yield(jobs.Job{}, err)
			return
		}
		defer func() { _ = sub.Unsubscribe() }() // fails only when the connection is closed

		var shown jobs.Job
		for job, err := c.Get(ctx, id); ; job, err = c.next(ctx, id, news, period) {
			switch {
			case errors.Is(err, ErrUnavailable) && ctx.Err() == nil:
			case err != nil:
				yield(jobs.Job{}, err)
				return
			case !reflect.DeepEqual(job, shown):
				if shown = job; !yield(job, nil) || job.Status.Ended() {
					return
				}
			}
		}
	}
}

// next waits for news of a job. Only its end is taken on trust: other news may be older than the last reading.
func (c *Client) next(ctx context.Context, id string, news <-chan *nats.Msg, period time.Duration) (jobs.Job, error) {
	select {
	case msg := <-news:
		var job jobs.Job
		if json.Unmarshal(msg.Data, &job) == nil && job.Status.Ended() {
			return job, nil
		}
	case <-time.After(period):
	case <-ctx.Done():
		return jobs.Job{}, ctx.Err()
	}
	return c.Get(ctx, id)
}
