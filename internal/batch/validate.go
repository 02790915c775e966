package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/intake"
	"github.com/weir/weir/internal/requestfile"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

const (
	// maxLines bounds the memory that it takes to find repeated ids.
	maxLines    = 1_000_000
	maxProblems = 100
)

var errEnough = errors.New("no more lines are wanted")

// prepare turns line n into its job. The name is the line's custom_id, and is given even with a refusal.
func (r *run) prepare(n int, raw requestfile.Raw) (name string, _ *jobs.Record, _ *jobs.Error) {
	l := requestfile.Parse(raw, requestfile.Options{Endpoint: r.Endpoint})
	name = cmp.Or(l.CustomID, requestfile.DefaultID(raw.Number))
	if l.Problem != nil {
		return name, nil, l.Problem
	}
	if l.Job.Endpoint != string(r.Endpoint) {
		return name, nil, jobs.Errorf("mismatched_url", "it is for %s, but the batch is for %s; a batch has one endpoint", l.Job.Endpoint, r.Endpoint)
	}
	l.Job.ID, l.Job.Priority = r.jobID(n), new(priority.Batch)
	record, refusal := intake.Prepare(r.runner.Config.Get(), intake.Arrival{Submission: l.Job, Tenant: r.tenant, At: time.Now(), Trace: r.runner.Telemetry.PartTrace()})
	if refusal == nil {
		record.Spec.Deadline = r.Deadline
	}
	return name, record, refusal
}

// validate reads the whole input, and sets Total or Problems. Nothing is sent unless every line can be.
func (r *run) validate(ctx context.Context) error {
	// One at a time, so that the memory that it takes does not add up.
	select {
	case r.runner.validator <- struct{}{}:
		defer func() { <-r.runner.validator }()
	case <-ctx.Done():
		return ctx.Err()
	}
	total, err := requestfile.Count(r.Input.readFrom(ctx, r.runner.files, 0))
	switch {
	case errors.Is(err, requestfile.ErrEmpty):
		r.Problems = []problem{{Code: "empty_file", Message: "the input file " + err.Error()}}
	case errors.Is(err, requestfile.ErrArray):
		r.Problems = []problem{{Code: jobs.CodeInvalidRequest, Message: "the input file " + err.Error()}}
	case err != nil:
		return err
	case total > maxLines:
		r.Problems = []problem{{Code: jobs.CodeTooLarge, Message: fmt.Sprintf("the input file has %d lines, over the limit of %d; split it", total, maxLines)}}
	default:
		if err := r.checkLines(ctx); err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	if len(r.Problems) == 0 {
		r.Total = total
	}
	return nil
}

func (r *run) checkLines(ctx context.Context) error {
	firstUse := map[[12]byte]int32{}
	return requestfile.Each(r.Input.readFrom(ctx, r.runner.files, 0), func(raw requestfile.Raw) error {
		name, record, refusal := r.prepare(0, raw)
		sum := sha256.Sum256([]byte(name))
		if earlier, taken := firstUse[[12]byte(sum[:])]; taken {
			refusal = cmp.Or(refusal, requestfile.Duplicate(name, int(earlier)))
		} else {
			firstUse[[12]byte(sum[:])] = int32(raw.Number)
		}
		if refusal == nil {
			r.measure(&record.Spec)
			return nil
		}
		r.Problems = append(r.Problems, problem{Code: refusal.Code, Message: fmt.Sprintf("line %d: %.500s", raw.Number, refusal.Message), Line: new(raw.Number)})
		if len(r.Problems) == maxProblems {
			return errEnough
		}
		return nil
	})
}
