// Package series keeps the last day of the leader's samples, in its memory and in JetStream: each second
// of the last quarter of an hour, and each minute of the rest.
package series

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// In seconds. Each span has a little over what is promised, for the time that a query takes to come.
const (
	minute     = 60
	fineSpan   = 16 * minute
	coarseSpan = (24*60 + 2) * minute
)

// History is safe for concurrent use. A frame is never changed once it is in it.
type History struct {
	mu           sync.Mutex
	fine, coarse []*status.Frame // oldest first; a minute is in coarse once it is over
}

func since(frames []*status.Frame, at int64) []*status.Frame {
	return frames[sort.Search(len(frames), func(i int) bool { return frames[i].At >= at }):]
}

func between(frames []*status.Frame, from, to int64) []*status.Frame {
	frames = since(frames, from)
	return frames[:len(frames)-len(since(frames, to))]
}

// Add takes the sample of now, which is nil if nothing is going on.
func (h *History) Add(now time.Time, frame *status.Frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.fine) - 1; frame != nil && last >= 0 && frame.At <= h.fine[last].At {
		// Two in one second, or the last leader's clock was ahead.
		h.fine = append(slices.Clone(h.fine[:last]), merge(h.fine[last].At, []*status.Frame{h.fine[last], frame}, ""))
	} else if frame != nil {
		h.fine = append(h.fine, frame)
	}
	h.coarse = append(h.coarse, thin(between(h.fine, h.rolledUp(), now.Unix()/minute*minute), minute, "")...)
	h.fine, h.coarse = since(h.fine, now.Unix()-fineSpan), since(h.coarse, now.Unix()-coarseSpan)
}

// rolledUp is the time up to which coarse has all that fine has.
func (h *History) rolledUp() int64 {
	if len(h.coarse) == 0 {
		return 0
	}
	return h.coarse[len(h.coarse)-1].At + minute
}

// Read gives a span. Steps start at multiples of their length, so that a chart does not shimmer as it moves.
func (h *History) Read(now time.Time, span status.Span) *status.Series {
	from, to := span.From.Time().Unix(), span.To.Time().Unix()
	points := int64(max(2, span.Points))
	step := max(1, (to-from+points-2)/(points-1))
	h.mu.Lock()
	frames := h.fine
	if from < now.Unix()-fineSpan {
		step, frames = (step+minute-1)/minute*minute, slices.Concat(h.coarse, since(h.fine, h.rolledUp()))
	}
	h.mu.Unlock()

	out := &status.Series{From: span.From, To: span.To, StepSeconds: int(step), Accounts: []status.AccountSeries{}}
	for tier := range priority.Tier(priority.Tiers) {
		out.Tiers = append(out.Tiers, status.TierSeries{Tier: tier, Points: []status.TierPoint{}})
	}
	accounts := map[string][]status.AccountPoint{}
	for _, f := range thin(between(frames, from/step*step, to+1), step, span.Account) {
		at := jobs.At(time.Unix(f.At, 0))
		for id, p := range f.Accounts {
			p.At = at
			accounts[id] = append(accounts[id], p)
		}
		for tier, p := range f.Tiers {
			p.At = at
			out.Tiers[tier].Points = append(out.Tiers[tier].Points, p)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(accounts)) {
		out.Accounts = append(out.Accounts, status.AccountSeries{ID: id, Points: accounts[id]})
	}
	return out
}

// thin merges the frames of each step, for one account or ("") for all.
func thin(frames []*status.Frame, step int64, account string) (thinned []*status.Frame) {
	for len(frames) > 0 {
		at := frames[0].At / step * step
		group := between(frames, at, at+step)
		thinned, frames = append(thinned, merge(at, group, account)), frames[len(group):]
	}
	return thinned
}

// merge keeps the worst of frames: the sums of counts, the least that was left, and the longest queue.
func merge(at int64, frames []*status.Frame, account string) *status.Frame {
	type limit struct {
		account string
		kind    budget.Kind
	}
	out, bound := &status.Frame{At: at, Accounts: map[string]status.AccountPoint{}}, map[limit]int{}
	for _, f := range frames {
		for tier, p := range f.Tiers {
			most := &out.Tiers[tier]
			most.Waiting, most.Running, most.WaitSeconds = max(most.Waiting, p.Waiting), max(most.Running, p.Running), max(most.WaitSeconds, p.WaitSeconds)
		}
		for id, p := range f.Accounts {
			if id != cmp.Or(account, id) {
				continue
			}
			sum := out.Accounts[id]
			sum.Calls, sum.Throttled, sum.Errors = sum.Calls+p.Calls, sum.Throttled+p.Throttled, sum.Errors+p.Errors
			if p.Binding != "" {
				if bound[limit{id, p.Binding}]++; bound[limit{id, p.Binding}] >= bound[limit{id, sum.Binding}] {
					sum.Binding = p.Binding
				}
			}
			sum.Meters = lowest(sum.Meters, p.Meters)
			out.Accounts[id] = sum
		}
	}
	return out
}

// lowest changes low, and only reads others.
func lowest(low, others []status.MeterPoint) []status.MeterPoint {
	if low == nil {
		return append([]status.MeterPoint{}, others...)
	}
	for _, other := range others {
		i := slices.IndexFunc(low, func(m status.MeterPoint) bool { return m.Meter == other.Meter })
		if i < 0 {
			low = append(low, other)
			continue
		}
		m := &low[i]
		told := cmp.Or(m.ReportedLimit, m.Limit)
		if other.Reported != nil && (m.Reported == nil || *other.Reported < *m.Reported) {
			m.Reported, told = other.Reported, cmp.Or(other.ReportedLimit, other.Limit)
		}
		if other.Remaining < m.Remaining {
			m.Remaining, m.Limit = other.Remaining, other.Limit
		}
		if m.ReportedLimit = 0; m.Reported != nil && told != m.Limit {
			m.ReportedLimit = told
		}
	}
	return low
}
