package front

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/jobs"
)

// MaxPage is the most jobs that one page lists.
const MaxPage = 100

// Page is part of a tenant's jobs: first those that have not ended, as they were submitted, then the
// ended ones, as they ended. A job that ends while the list is read may be on two pages, but is on one.
type Page struct {
	Object  string            `json:"object"`
	Data    []json.RawMessage `json:"data"`
	HasMore bool              `json:"has_more"`
	Next    string            `json:"next,omitempty"` // the `after` of the next page
}

// cursor is a place in the list. Its text has a dot, which no id has.
type cursor struct {
	ended bool
	seq   uint64
}

func (c cursor) String() string {
	if c.ended {
		return "e." + strconv.FormatUint(c.seq, 10)
	}
	return "q." + strconv.FormatUint(c.seq, 10)
}

// List gives up to limit jobs with a status ("" for any) after a page's Next or a job's id.
func (f *Front) List(ctx context.Context, tenant string, status jobs.Status, after string, limit int) (*Page, *jobs.Error) {
	if refusal := checkStatus(status); refusal != nil {
		return nil, refusal
	}
	at, refusal := f.cursor(ctx, tenant, after)
	if refusal != nil {
		return nil, refusal
	}
	page := &Page{Object: "list", Data: []json.RawMessage{}}
	var failure error
	// add takes the job at next, and reports whether to go on.
	add := func(next cursor, read func() ([]byte, error)) bool {
		if len(page.Data) == limit {
			page.HasMore, page.Next = true, at.String()
			return false
		}
		at = next
		if data, err := read(); err == nil {
			page.Data = append(page.Data, data)
		} else if !errors.Is(err, jobs.ErrNotFound) {
			failure = err
		}
		return failure == nil
	}
	going := true
	for more := !at.ended && !status.Ended(); more && going; {
		reply, refusal := f.ask(ctx, &fleet.Request{Verb: fleet.List, Tenant: tenant, Status: status, After: at.seq, Limit: limit + 1})
		if refusal != nil {
			return nil, refusal
		}
		for i := 0; going && i < len(reply.States); i++ {
			going = add(cursor{seq: reply.States[i].Seq}, func() ([]byte, error) {
				view, err := f.view(ctx, &reply.States[i])
				return view.JSON, err
			})
		}
		more = len(reply.States) > limit
	}
	if going && (status == "" || status.Ended()) {
		from := uint64(0)
		if at.ended {
			from = at.seq
		}
		err := f.Store.ScanResults(ctx, tenant, from, func(r jobs.Result) bool {
			return (status != "" && r.Status != status) || add(cursor{ended: true, seq: r.Seq}, func() ([]byte, error) {
				whole, err := f.Store.Result(ctx, tenant, r.ID)
				if err != nil {
					return nil, err
				}
				return f.Store.WithNotified(ctx, whole)
			})
		})
		failure = errors.Join(failure, err)
	}
	if failure != nil {
		return nil, f.storeError(ctx, failure)
	}
	return page, nil
}

func (f *Front) cursor(ctx context.Context, tenant, after string) (cursor, *jobs.Error) {
	if after == "" || strings.Contains(after, ".") {
		return parseCursor(after)
	}
	view, refusal := f.look(ctx, tenant, after)
	if refusal != nil {
		return cursor{}, refusal
	}
	if view.State != nil {
		return cursor{seq: view.State.Seq}, nil
	}
	result, err := f.Store.Result(ctx, tenant, after)
	return cursor{ended: true, seq: result.Seq}, f.lookupError(ctx, after, err)
}

func checkStatus(status jobs.Status) *jobs.Error {
	if status != "" && status != jobs.Queued && status != jobs.InProgress && !status.Ended() {
		return jobs.Errorf(jobs.CodeInvalidRequest, "unknown status %.40q; use queued, in_progress, completed, failed, cancelled or expired", status)
	}
	return nil
}

func parseCursor(after string) (cursor, *jobs.Error) {
	part, number, _ := strings.Cut(cmp.Or(after, "q.0"), ".")
	seq, err := strconv.ParseUint(number, 10, 63)
	if err != nil || (part != "q" && part != "e") {
		return cursor{}, jobs.Errorf(jobs.CodeInvalidRequest, "after=%.40q is not the next of an earlier page", after)
	}
	return cursor{ended: part == "e", seq: seq}, nil
}
