package sim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Counts tallies calls. Calls counts them as they arrive, the rest as they end.
type Counts struct {
	Calls       int `json:"calls"`
	Successes   int `json:"successes"`
	RateLimited int `json:"rate_limited"` // answered 429
	Cancelled   int `json:"cancelled"`    // the client left first
	// Real tokens of the calls that succeeded.
	InputTokens  int `json:"input_tokens"`
	CachedTokens int `json:"cached_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// LimitStats is the use of one limit of one account and model, from the first
// call on it to the last. Concurrency is in slot-seconds.
type LimitStats struct {
	Account string  `json:"account"`
	Model   string  `json:"model"`
	Limit   string  `json:"limit"`   // such as "tpm"
	Charged float64 `json:"charged"` // for the calls that succeeded
	Allowed float64 `json:"allowed"` // the opening bucket and the refill, less what the neighbour took
	Used    float64 `json:"used"`    // Charged over Allowed
}

// Stats is what a Server has seen.
type Stats struct {
	Counts
	ByStatus     map[int]int       `json:"by_status"` // 0 when no status was sent
	ByKey        map[string]Counts `json:"by_key"`
	ByModel      map[string]Counts `json:"by_model"`
	ByTag        map[string]int    `json:"by_tag"` // calls, whatever their outcome
	InFlight     int               `json:"in_flight"`
	PeakInFlight int               `json:"peak_in_flight"`
	FirstCall    time.Time         `json:"first_call,omitzero"`
	LastCall     time.Time         `json:"last_call,omitzero"`
	Limits       []LimitStats      `json:"limits"`     // the most used first
	QuotaUsed    float64           `json:"quota_used"` // of the most used limit, from 0 to 1
	Binding      string            `json:"binding"`    // that limit's name
	Rate429      float64           `json:"rate_429"`   // RateLimited over Calls
}

// Request is a recorded call.
type Request struct {
	Time   time.Time   `json:"time"`
	URL    string      `json:"url"` // path and query
	Header http.Header `json:"header"`
	Body   string      `json:"body"`
	Key    string      `json:"key"`
	Model  string      `json:"model"`
	Tag    string      `json:"tag"`
}

func newStats() Stats {
	return Stats{ByStatus: map[int]int{}, ByKey: map[string]Counts{}, ByModel: map[string]Counts{}, ByTag: map[string]int{}}
}

// Stats returns a snapshot.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.stats
	st.ByStatus, st.ByTag = maps.Clone(st.ByStatus), maps.Clone(st.ByTag)
	st.ByKey, st.ByModel = maps.Clone(st.ByKey), maps.Clone(st.ByModel)
	st.Rate429 = float64(st.RateLimited) / float64(max(st.Calls, 1))
	st.Limits = []LimitStats{}
	for _, a := range s.accounts {
		for _, q := range a.quotas {
			st.Limits = q.appendStats(st.Limits)
		}
	}
	slices.SortFunc(st.Limits, func(a, b LimitStats) int {
		return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.Account, b.Account), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Limit, b.Limit))
	})
	if len(st.Limits) > 0 {
		st.QuotaUsed, st.Binding = st.Limits[0].Used, st.Limits[0].Limit
	}
	return st
}

func (q *quota) appendStats(all []LimitStats) []LimitStats {
	add := func(name string, charged, allowed float64) {
		// A debt that the provider let a call run up was allowed too.
		l := LimitStats{Account: q.account, Model: q.pool, Limit: name, Charged: charged, Allowed: max(allowed, charged)}
		if l.Allowed > 0 {
			l.Used = l.Charged / l.Allowed
		}
		all = append(all, l)
	}
	for _, m := range q.meters {
		add(m.name, m.charged, m.allowed)
	}
	if q.slots > 0 {
		add("concurrency", q.busyLast, float64(q.slots)*q.last.Sub(q.first).Seconds())
	}
	return all
}

// Requests returns the latest Config.Record calls, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]Request{}, s.recorded...)
}

func (s *Server) record(c *call, r *http.Request, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded = append(s.recorded, Request{c.arrived, r.URL.RequestURI(), r.Header.Clone(), body, c.key, c.model, c.steer.tag})
	s.recorded = s.recorded[max(len(s.recorded)-s.cfg.Record, 0):]
}

func (s *Server) countArrival(c *call) {
	st := &s.stats
	s.tally(c, Counts{Calls: 1})
	if c.steer.tag != "" {
		st.ByTag[strings.Clone(c.steer.tag)]++ // a slice of the body would keep all of it alive
	}
	st.InFlight++
	st.PeakInFlight = max(st.PeakInFlight, st.InFlight)
	if st.LastCall = c.arrived; st.FirstCall.IsZero() {
		st.FirstCall = c.arrived
	}
}

func (s *Server) countEnd(c *call, how outcome) {
	s.stats.InFlight--
	s.stats.ByStatus[c.status]++
	switch {
	case how == succeeded:
		s.tally(c, Counts{Successes: 1, InputTokens: c.input, CachedTokens: c.cacheRead, OutputTokens: c.generated})
	case how == cancelled:
		s.tally(c, Counts{Cancelled: 1})
	case c.status == http.StatusTooManyRequests:
		s.tally(c, Counts{RateLimited: 1})
	}
}

func (s *Server) tally(c *call, more Counts) {
	st := &s.stats
	st.Counts = st.plus(more)
	st.ByKey[c.key] = st.ByKey[c.key].plus(more)
	st.ByModel[c.model] = st.ByModel[c.model].plus(more)
}

func (a Counts) plus(b Counts) Counts {
	return Counts{
		a.Calls + b.Calls, a.Successes + b.Successes, a.RateLimited + b.RateLimited, a.Cancelled + b.Cancelled,
		a.InputTokens + b.InputTokens, a.CachedTokens + b.CachedTokens, a.OutputTokens + b.OutputTokens,
	}
}
