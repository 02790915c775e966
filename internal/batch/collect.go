package batch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/requestfile"
	"github.com/weir/weir/jobs"
)

// readers is how many results are read at a time.
const readers = 32

const codeCancelled, codeExpired jobs.Code = "batch_cancelled", "batch_expired"

// ask puts a request about line n to the leader.
func (r *run) ask(ctx context.Context, n int, req fleet.Request) (*fleet.Reply, error) {
	req.Tenant, req.ID = r.box.tenant, r.jobID(n)
	if reply := r.runner.Ask(ctx, &req); reply != nil {
		return reply, nil
	}
	return nil, errStale
}

// inParallel calls f with each index of a list of the given length, at most limit at a time.
func inParallel(length, limit int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range length {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

// recall finds which of the record's open lines have been sent, and which of those have ended.
func (r *run) recall(ctx context.Context) error {
	for _, n := range r.Open {
		r.open[n] = &line{}
	}
	if err := inParallel(len(r.Open), readers, func(i int) (err error) {
		// A job leaves the leader only after its result is stored, so they are asked in this order.
		n := r.Open[i]
		reply, err := r.ask(ctx, n, fleet.Request{Verb: fleet.Get})
		if err != nil {
			return err
		}
		if r.open[n].sent = reply.State != nil; !r.open[n].sent {
			r.open[n].sent, err = r.noteResult(ctx, n)
		}
		return err
	}); err != nil || len(r.Open) == 0 {
		return err
	}
	r.release()
	n, last := -1, r.Open[len(r.Open)-1]
	err := requestfile.Each(r.Input.readFrom(ctx, r.runner.files, 0), func(raw requestfile.Raw) error {
		if n++; r.open[n] != nil && r.open[n].sent {
			r.open[n].name, _ = r.parse(raw)
		}
		if n == last {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// noteResult reports whether line n has a result, and if so has it collected.
func (r *run) noteResult(ctx context.Context, n int) (bool, error) {
	result, err := r.runner.Store.Result(ctx, r.box.tenant, r.jobID(n))
	if errors.Is(err, jobs.ErrNotFound) {
		return false, nil
	} else if err == nil {
		r.runner.Ended(result)
	}
	return err == nil, err
}

// collect adds the lines whose jobs have ended to the output.
func (r *run) collect(ctx context.Context) error {
	var ended []int
	var cancelled bool
	r.runner.locked(func() {
		box := r.box
		box.heldForTaken = min(box.heldForTaken, box.heldForEnded)
		ended, cancelled, box.ended, box.heldForEnded = box.ended, box.cancelled, nil, nothingHeld
	})
	if cancelled && r.Status != cancelling {
		return errStale
	}
	slices.Sort(ended)
	ended = slices.DeleteFunc(slices.Compact(ended), func(n int) bool { return r.open[n] == nil || !r.open[n].sent })
	if len(ended) > 0 {
		r.retryAt = r.retryAt.Add(-maxBackoff) // they have left room in the queue
	}
	var again []int
	for some := range slices.Chunk(ended, readers) {
		results := make([]*jobs.Job, len(some))
		if err := inParallel(len(some), readers, func(i int) (err error) {
			results[i], err = r.result(ctx, some[i])
			return err
		}); err != nil {
			return err
		}
		for i, job := range results {
			if turnedAway(job) {
				again = append(again, some[i])
			} else if err := r.settle(ctx, some[i], job); err != nil {
				return err
			}
		}
	}
	if len(again) == 0 {
		return nil
	}
	// Once they have no result, they are sent again.
	return cmp.Or(r.save(ctx), r.erase(ctx, again), errStale)
}

// turnedAway reports whether a job lost its room to more urgent work, or met a quota that is spent for now.
func turnedAway(job *jobs.Job) bool {
	e := job.Error
	return e != nil && len(e.Upstream) == 0 && (e.Code == jobs.CodeShed || e.Code == jobs.CodeQuota && passes(e))
}

// erase deletes the results of lines.
func (r *run) erase(ctx context.Context, lines []int) error {
	return inParallel(len(lines), readers, func(i int) error {
		_, err := r.ask(ctx, lines[i], fleet.Request{Verb: fleet.Erase})
		return err
	})
}

// result gives the ended job of line n, with its response.
func (r *run) result(ctx context.Context, n int) (*jobs.Job, error) {
	result, err := r.runner.Store.Result(ctx, r.box.tenant, r.jobID(n))
	if errors.Is(err, jobs.ErrNotFound) {
		return nil, errStale // it has been erased
	} else if err != nil {
		return nil, err
	}
	job := new(jobs.Job)
	if err := json.Unmarshal(result.JSON, job); err != nil || result.Blob == "" {
		return job, err
	}
	if job.Response, err = r.runner.Store.Response(ctx, result); errors.Is(err, jobs.ErrNotFound) {
		job.Status, job.Error, err = jobs.Failed, jobs.Errorf(jobs.CodeNotFound, "its answer was too large for a message and passed its retention while no dispatcher ran; send it again"), nil
	}
	return job, err
}

// settle closes line n with an ended job, which may be one that was never stored.
func (r *run) settle(ctx context.Context, n int, job *jobs.Job) error {
	var out struct {
		ID       string   `json:"id"`
		CustomID string   `json:"custom_id"`
		Error    *failure `json:"error"`
	}
	out.ID, out.CustomID, out.Error = fmt.Sprintf("batch_req_%s-%d", r.ID[len(batchPrefix):], n+1), r.open[n].name, r.failureOf(job)
	file := &r.failures
	if out.Error == nil {
		file = &r.output
		r.Completed++
		used, reasoning := r.Endpoint.UsageOf(job.Response)
		s := &r.Spent
		s.Input, s.Cached, s.Output, s.Reasoning = s.Input+used.Input, s.Cached+used.CacheRead, s.Output+used.Output, s.Reasoning+reasoning
	} else {
		r.Failed++
		r.Lapsed = r.Lapsed || out.Error.Code == codeExpired
	}
	r.Spent.USD += job.CostUSD
	text := bytes.NewBuffer(file.tail)
	enc := json.NewEncoder(text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(&out); err != nil {
		return err
	}
	// The response is most of the bytes, and is spared the encoder's scan.
	text.Truncate(text.Len() - len("}\n"))
	fmt.Fprintf(text, ",\"response\":%s}\n", cmp.Or(requestfile.Response(job), "null"))
	file.tail = text.Bytes()
	delete(r.open, n)
	if r.changed(); len(file.tail) >= saveBytes {
		return r.save(ctx)
	}
	return nil
}

type failure struct {
	Code    jobs.Code `json:"code"`
	Message string    `json:"message"`
}

func (r *run) failureOf(job *jobs.Job) *failure {
	switch {
	case job.Status == jobs.Completed:
		return nil
	case job.Status == jobs.Cancelled && r.Status == cancelling:
		return &failure{codeCancelled, "the batch was cancelled before this request ran"}
	case job.Status == jobs.Expired || job.Status == jobs.Cancelled && r.overdue():
		return &failure{codeExpired, "the completion window ended before this request could run"}
	case job.Error == nil:
		return &failure{jobs.Code(job.Status), "the job of this request was " + string(job.Status)}
	}
	return &failure{job.Error.Code, job.Error.Message}
}
