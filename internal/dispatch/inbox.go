package dispatch

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/intake"
	"github.com/weir/weir/internal/telemetry"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	// inboxBatch is small beside the intake's, so that a flood on one tier delays another by little.
	inboxBatch = 128
	// trimDelay lets one purge, and its fsync, serve many jobs.
	trimDelay = 250 * time.Millisecond
)

// drainInbox moves what producers publish into the queue. A message is trimmed only once its job or its
// refusal is stored; one that is read twice is known by its id.
func (t *term) drainInbox(ctx context.Context, tier priority.Tier) error {
	arrivals := make(chan jobs.Published, inboxBatch)
	t.group.Go(func() error {
		return t.Store.FollowInbox(ctx, tier, func(p jobs.Published) {
			select {
			case arrivals <- p:
			case <-ctx.Done():
			}
		})
	})
	var taken uint64
	var trim <-chan time.Time
	for {
		select {
		case p := <-arrivals:
			batch := []jobs.Published{p}
			for range len(arrivals) {
				batch = append(batch, <-arrivals)
			}
			if err := t.takeIn(ctx, batch); err != nil {
				return err
			}
			if taken = batch[len(batch)-1].Seq; trim == nil {
				trim = time.After(trimDelay)
			}
		case <-trim:
			if err := t.Store.TrimInbox(ctx, tier, taken); err != nil {
				return err
			}
			trim = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// publication is a published job while it is taken in.
type publication struct {
	*jobs.Published
	watch telemetry.Arrival
}

func (t *term) takeIn(ctx context.Context, batch []jobs.Published) error {
	if err := t.awaitRoom(ctx); err != nil {
		return err
	}
	var offers []*offer
	var offered []*publication
	var refusals []refusal
	for i := range batch {
		p := &publication{Published: &batch[i]}
		if !jobs.ValidID(p.Tenant) {
			t.Log.Warn("dropped a job whose subject can name no tenant, and so no result", "tenant", p.Tenant)
			continue
		}
		record, refused := t.prepare(ctx, p)
		if refused != nil {
			refusals = append(refusals, refusal{p, record, refused})
			continue
		}
		if err := t.Store.Spill(ctx, record); err != nil {
			return err
		}
		offers, offered = append(offers, newOffer(record, false)), append(offered, p)
	}
	if !t.submit(ctx, offers...) {
		return ctx.Err()
	}
	for i, o := range offers {
		switch p := offered[i]; {
		case o.reply.Err != nil:
			refusals = append(refusals, refusal{p, o.record, o.reply.Err})
		case o.reply.Existing:
			p.watch.Repeat(&o.record.Spec)
		default:
			p.watch.Accept(&o.record.Spec)
		}
	}
	var group errgroup.Group
	for _, r := range refusals {
		r.published.watch.Refuse(r.err)
		group.Go(func() error { return t.refuse(ctx, r) })
	}
	return group.Wait()
}

// prepare gives a record even with a refusal, holding what the failed result is to show.
func (t *term) prepare(ctx context.Context, p *publication) (*jobs.Record, *jobs.Error) {
	submission, refused := jobs.ParseSubmission(p.Data)
	tenant, known := t.Tenants.Named(p.Tenant)
	name := ""
	if known {
		name = tenant.Name
	}
	p.watch = t.Telemetry.Arrive(telemetry.Continue(ctx, p.Header), telemetry.Job, name, p.At)
	switch {
	case refused != nil:
	case !known:
		refused = jobs.Errorf(jobs.CodeForbidden, "there is no tenant %q; use your tenant's name in the subject", p.Tenant)
	case p.MsgID != "" && !strings.HasPrefix(p.MsgID, p.Tenant):
		refused = jobs.Errorf(jobs.CodeInvalidRequest, "Nats-Msg-Id must start with the tenant's name, %q; or leave it out, and give the job an id", p.Tenant)
	default:
		submission.Priority = &p.Tier
		var record *jobs.Record
		if record, refused = intake.Prepare(t.Config.Get(), intake.Arrival{Submission: submission, Tenant: tenant, At: p.At, Trace: p.watch.Trace, Fallback: p.DefaultID()}); refused == nil {
			record.Notify = submission.Notify
			return record, nil
		}
	}
	record := &jobs.Record{Spec: jobs.Spec{ID: p.DefaultID(), Tenant: p.Tenant, Tier: p.Tier, Created: jobs.At(p.At), Hash: jobs.HashOf("", p.Data)}}
	if named := (jobs.Submission{ID: submission.ID}); named.ID != "" && named.Check() == nil {
		record.Spec.ID = named.ID
	}
	if tagged := (jobs.Submission{Metadata: submission.Metadata}); tagged.Check() == nil {
		record.Metadata = tagged.Metadata
	}
	if known && intake.CheckNotify(t.Config.Get(), submission.Notify) == nil {
		record.Notify = submission.Notify
	}
	return record, refused
}

// refusal is a published job that cannot be queued. Its producer has its acknowledgement, so it gets a result.
type refusal struct {
	published *publication
	record    *jobs.Record
	err       *jobs.Error
}

// refuse stores the failure under the job's own id, or under its sequence if that id is another job's.
func (t *term) refuse(ctx context.Context, r refusal) error {
	t.ids.RLock()
	defer t.ids.RUnlock()
	spec := r.record.Spec
	put := func() (bool, error) {
		job := spec.Job(jobs.Failed, jobs.Body{Metadata: r.record.Metadata, Notify: r.record.Notify, Trace: r.published.watch.RefusedTrace()})
		job.FinishedAt, job.Error = jobs.At(time.Now()), r.err
		return t.Store.PutResult(ctx, 0, &spec, job)
	}
	var queued bool
	t.read(func(time.Time) { queued = t.sched.Job(spec.Tenant, spec.ID) != nil })
	if !queued && r.err.Code != jobs.CodeConflict {
		if created, err := put(); created || err != nil {
			return err
		}
		result, err := t.Store.Result(ctx, spec.Tenant, spec.ID)
		if (err != nil && !errors.Is(err, jobs.ErrNotFound)) || result.Hash == spec.Hash {
			return err // the message was read twice
		}
	}
	spec.ID = r.published.DefaultID()
	_, err := put()
	return err
}
