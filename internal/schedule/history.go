package schedule

import (
	"slices"
	"time"

	"github.com/weir/weir/jobs"
)

// history is what an entry's attempts so far mean for its next. A nil history is an empty one.
type history struct {
	started jobs.Time
	calls   int // tickets that were carried out
	used    int // those that count against retry.attempts
	lost    int
	probes  int // failures behind an open breaker
	refused int // 429s
	err     *jobs.Error

	last     *model
	retrying bool // last failed in a way that draws on its retry budget
	// Until notBefore the entry keeps off last or, when only one account turned it away, off that.
	notBefore time.Time
	offended  *account
	successes uint64 // offended's, at that time

	strikes        []*model
	barredModels   []*model
	barredAccounts []*account
	tooSmall       int64 // a context window that did not hold it; 0 when none has failed
}

// strikesOut is how many strikes put a model behind the others of its route.
const strikesOut = 2

func (e *Entry) history() *history {
	if e.past == nil {
		e.past = &history{}
	}
	return e.past
}

func (e *Entry) lastError() *jobs.Error {
	if e.past == nil {
		return nil
	}
	return e.past.err
}

// Journalled reports whether the entry may have had attempts written to the journal.
func (e *Entry) Journalled() bool { return e.past != nil && e.past.used+e.past.lost > 0 }

// Recall gives a job the attempts that an earlier leader journalled.
func (s *Scheduler) Recall(now time.Time, e *Entry, a jobs.Attempts) {
	h := e.history()
	h.used, h.lost = a.Used, a.Lost
	h.calls = max(h.calls, a.Used+a.Lost)
	if e.phase == queued && a.NotBefore.Time().After(now) {
		s.queue.Return(now, &e.item, a.NotBefore.Time())
	}
}

func (s *Scheduler) journal(e *Entry) {
	if h := e.past; e.caller == nil {
		s.effects.Journal = append(s.effects.Journal, jobs.Attempts{Seq: e.Seq, Used: h.used, Lost: h.lost, NotBefore: max(0, jobs.At(h.notBefore))})
	}
}

func (h *history) strike(m *model, times int) {
	// Bounded, because a job may go round its route for a day.
	if h.fallenOut(m) > 8 {
		h.strikes = h.strikes[:0]
	}
	h.strikes = append(h.strikes, slices.Repeat([]*model{m}, times)...)
}

// fallenOut is how many times m has had its chances with the entry.
func (h *history) fallenOut(m *model) (n int) {
	if h == nil {
		return 0
	}
	for _, struck := range h.strikes {
		if struck == m {
			n++
		}
	}
	return n / strikesOut
}

func (h *history) barsModel(m *model) bool {
	return h != nil && (slices.Contains(h.barredModels, m) || (h.tooSmall > 0 && m.ContextWindow <= h.tooSmall))
}

func (h *history) barsAccount(a *account) bool {
	return h != nil && slices.Contains(h.barredAccounts, a)
}

func (h *history) backoff(m *model, a *account) time.Time {
	if h == nil || h.last != m || (h.offended != nil && h.offended != a) {
		return time.Time{}
	}
	return h.notBefore
}
