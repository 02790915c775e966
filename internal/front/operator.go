package front

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/intake"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/tenants"
	"github.com/weir/weir/jobs"
)

// Inspect reads any tenant's job for an operator, with its timeline.
func (f *Front) Inspect(ctx context.Context, tenant, id string) (status.Job, *jobs.Error) {
	if !jobs.ValidID(tenant) || !jobs.ValidID(id) {
		return status.Job{}, notFound(id)
	}
	job, err := f.showEnded(ctx, tenant, id)
	if errors.Is(err, jobs.ErrNotFound) {
		reply, refusal := f.inquire(ctx, fleet.Request{Tenant: tenant, ID: id}, fleet.Inquiry{Topic: fleet.OfJob})
		if refusal != nil {
			return job, refusal
		}
		if reply.State != nil {
			job, err = f.showState(ctx, reply.State)
		}
		if errors.Is(err, jobs.ErrNotFound) { // it may have ended meanwhile
			job, err = f.showEnded(ctx, tenant, id)
		}
	}
	return job, f.lookupError(ctx, id, err)
}

func (f *Front) showState(ctx context.Context, state *fleet.State) (status.Job, error) {
	var body jobs.Body
	var err error
	if !state.Spec.Bare {
		body, err = f.Store.Body(ctx, state.Seq, &state.Spec)
	}
	return status.Job{Job: state.Job(body), Route: state.Spec.Route, Timeline: state.Timeline}, err
}

func (f *Front) showEnded(ctx context.Context, tenant, id string) (job status.Job, _ error) {
	result, err := f.Store.Result(ctx, tenant, id)
	if err == nil {
		result.JSON, err = f.Store.WithNotified(ctx, result)
	}
	if err == nil {
		err = json.Unmarshal(result.JSON, &job.Job)
	}
	if err != nil {
		return job, err
	}
	trail := f.Store.Trail(result)
	job.Route, job.Timeline = trail.Route, trail.Timeline
	// What a model was asked and what it said stay the tenant's. The url would show the answer.
	if job.Response, job.ResponseURL, job.URL = nil, "", ""; job.Error != nil {
		job.Error.Upstream = nil
	}
	if !job.Status.Unanswered() {
		return job, nil
	}
	if retry := retryID(result); f.exists(ctx, tenant, retry) {
		job.RetryID = retry
	}
	_, err = f.Store.Request(ctx, result, false)
	if job.Retryable = err == nil; errors.Is(err, jobs.ErrNotFound) {
		err = nil
	}
	return job, err
}

// exists errs towards no, so that failed jobs can be looked at while nobody leads.
func (f *Front) exists(ctx context.Context, tenant, id string) bool {
	if f.Ready() == nil {
		if reply, _ := f.inquire(ctx, fleet.Request{Tenant: tenant, ID: id}, fleet.Inquiry{Topic: fleet.OfJob}); reply != nil && reply.State != nil {
			return true
		}
	}
	_, err := f.Store.Result(ctx, tenant, id)
	return err == nil
}

var retrySuffix = regexp.MustCompile(`-r[0-9a-f]{10}$`)

// retryID is the same each time for one result, so that retrying twice makes one job.
func retryID(r jobs.Result) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", r.ID, r.Seq))
	return fmt.Sprintf("%.100s-r%x", retrySuffix.ReplaceAllString(r.ID, ""), sum[:5])
}

// Retry submits an unanswered job's request again, as a new job that may wait as long as the old one could.
func (f *Front) Retry(ctx context.Context, tenant *tenants.Tenant, id string) (job status.Job, created bool, _ *jobs.Error) {
	old, refusal := f.Inspect(ctx, tenant.Name, id)
	if refusal != nil {
		return job, false, refusal
	}
	if !old.Status.Unanswered() {
		return job, false, jobs.Errorf(jobs.CodeNotRetryable, "job %s is %s; only one that failed, expired or was cancelled can be retried", id, old.Status)
	}
	if old.RetryID == "" {
		if old.RetryID, created, refusal = f.resubmit(ctx, tenant, id); refusal != nil {
			return job, false, refusal
		}
	}
	job, refusal = f.Inspect(ctx, tenant.Name, old.RetryID)
	return job, created, refusal
}

func (f *Front) resubmit(ctx context.Context, tenant *tenants.Tenant, id string) (_ string, created bool, _ *jobs.Error) {
	result, err := f.Store.Result(ctx, tenant.Name, id)
	var record *jobs.Record
	if err == nil {
		record, err = f.Store.Request(ctx, result, true)
	}
	if errors.Is(err, jobs.ErrNotFound) {
		return "", false, jobs.Errorf(jobs.CodeNotRetryable, "the request of job %s is not kept: it was refused on arrival, or made room for newer jobs; its producer must submit it again", id)
	}
	var body jobs.Body
	if err == nil {
		body, err = jobs.DecodeBody(record.Body)
	}
	if err != nil {
		return "", false, f.storeError(ctx, err)
	}
	spec, now := &record.Spec, jobs.At(time.Now())
	spec.ID, spec.Blob, spec.Created, spec.Deadline = retryID(result), "", now, now+spec.Deadline-spec.Created
	record.Metadata = body.Metadata
	if refusal := intake.Place(f.Config.Get(), tenant, spec); refusal != nil {
		return "", false, refusal
	}
	reply, refusal := f.store(ctx, record, true)
	return spec.ID, refusal == nil && !reply.Existing, refusal
}

// Browse lists jobs for an operator: those of one tenant or ("") of all, with a status or ("") any,
// after a page's Next.
func (f *Front) Browse(ctx context.Context, tenant string, wanted jobs.Status, after string, limit int) (*status.JobPage, *jobs.Error) {
	at, refusal := parseCursor(after)
	if refusal = cmp.Or(checkStatus(wanted), refusal); refusal != nil {
		return nil, refusal
	}
	if tenant != "" && !jobs.ValidID(tenant) {
		return nil, jobs.Errorf(jobs.CodeInvalidRequest, "%.80q cannot be a tenant's name; weir tenants list shows them", tenant)
	}
	page := &status.JobPage{Object: "list", Data: []status.Job{}}
	var failure error
	// add takes the job at next, and reports whether to go on.
	add := func(next cursor, job status.Job, err error) bool {
		switch {
		case errors.Is(err, jobs.ErrNotFound), err == nil && cmp.Or(wanted, job.Status) != job.Status:
		case err != nil:
			failure = err
		case len(page.Data) == limit:
			page.HasMore, page.Next = true, at.String()
			return false
		default:
			job.Timeline = nil
			page.Data = append(page.Data, job)
		}
		at = next
		return failure == nil
	}
	going := true
	for more := !at.ended && !wanted.Ended(); more && going; {
		reply, refusal := f.inquire(ctx, fleet.Request{Tenant: tenant, Status: wanted, After: at.seq, Limit: limit + 1}, fleet.Inquiry{Topic: fleet.OfBacklog})
		if refusal != nil {
			return nil, refusal
		}
		for i := 0; going && i < len(reply.States); i++ {
			job, err := f.showState(ctx, &reply.States[i])
			going = add(cursor{seq: reply.States[i].Seq}, job, err)
		}
		more = len(reply.States) > limit
	}
	if going && (wanted == "" || wanted.Ended()) {
		var before uint64
		if at.ended {
			before = at.seq
		}
		err := f.Store.Newest(ctx, cmp.Or(tenant, "*"), wanted, before, func(e jobs.Ended) bool {
			job, err := f.showEnded(ctx, e.Tenant, e.ID)
			return add(cursor{ended: true, seq: e.Place}, job, err)
		})
		failure = errors.Join(failure, err)
	}
	if failure != nil {
		return nil, f.storeError(ctx, failure)
	}
	return page, nil
}
