package sim

import (
	"cmp"
	"math"
	"time"
)

// unit is what a limit counts.
type unit int

const (
	requests unit = iota
	allTokens
	inputTokens
	outputTokens
	units
)

// cost is an amount of each unit.
type cost [units]float64

// The limits, in the order in which they are checked.
const (
	rpd = iota
	tpd
	rpm
	rps
	tpm
	itpm
	otpm
	limitKinds
)

const (
	day = 24 * time.Hour
	// pacificMidnight is when Gemini's day ends on the UTC clock, in standard time.
	pacificMidnight = 8 * time.Hour
)

// meter enforces one limit. Headers show its first gate; a second one holds it to a shorter span.
type meter struct {
	name  string
	kind  int
	unit  unit
	gates []gate

	charged float64 // for calls that succeeded
	allowed float64 // up to the latest arrival, plus the output generated since
}

// reading is what the headers know of a limit. A zero limit means there is none.
type reading struct {
	limit, remaining int
	reset            time.Duration // until it is full
}

// gauge is every limit's reading at one moment.
type gauge struct {
	at time.Time
	of [limitKinds]reading
}

// quota is the state of one account's limits on one pool of models.
type quota struct {
	account, pool string
	meters        []*meter
	first, last   time.Time // arrivals
	stale         gauge

	slots     int           // concurrency left by the neighbour; zero means no limit
	maxQueued int           // calls that may wait for a slot
	running   chan struct{} // the slots, for a vendor that queues
	inFlight  int
	busySince time.Time
	busy      float64 // slot-seconds in use up to busySince
	busyLast  float64 // the same, up to the latest arrival
}

func (s *Server) newQuota(c *call, pool string, now time.Time) *quota {
	l := cmp.Or(s.cfg.Accounts[c.account].Limits, s.cfg.Models[c.model].Limits, s.cfg.Models[pool].Limits, s.cfg.Limits)
	q := &quota{account: c.account, pool: pool, first: now, busySince: now}
	for kind, spec := range [limitKinds]struct {
		name   string
		unit   unit
		size   int
		period time.Duration
	}{
		rpd: {"rpd", requests, l.RPD, day}, tpd: {"tpd", allTokens, l.TPD, day},
		rpm: {"rpm", requests, l.RPM, time.Minute}, rps: {"rps", requests, l.RPS, time.Second},
		tpm:  {"tpm", allTokens, l.TPM, time.Minute},
		itpm: {"itpm", inputTokens, l.ITPM, time.Minute}, otpm: {"otpm", outputTokens, l.OTPM, time.Minute},
	} {
		if spec.size > 0 {
			q.meters = append(q.meters, &meter{name: spec.name, kind: kind, unit: spec.unit, gates: s.gates(spec.unit, float64(spec.size), spec.period, now)})
		}
	}
	q.slots = l.Concurrency - int(s.cfg.Neighbour.Share*float64(l.Concurrency))
	if q.slots > 0 && s.vendor.queues {
		q.running, q.maxQueued = make(chan struct{}, q.slots), s.cfg.MaxQueued
	}
	return q
}

func (s *Server) gates(u unit, size float64, period time.Duration, now time.Time) []gate {
	whole := gate{
		size: size, level: size, period: period, fixed: s.cfg.Charging == PerMinute,
		neighbour: s.cfg.Neighbour, seed: s.cfg.Seed, opened: now, now: now,
	}
	if period == day && s.cfg.Type == Gemini {
		whole.fixed, whole.offset = true, pacificMidnight
	}
	short := whole
	switch {
	case period != time.Minute:
		return []gate{whole}
	case s.cfg.PerSecond:
		short.fixed, short.period, short.size = false, time.Second, size/60
	case whole.fixed && u == requests:
		short.period = s.cfg.RequestWindow
		short.size = max(1, math.Floor(size*short.period.Seconds()/60))
	default:
		return []gate{whole}
	}
	short.level = short.size
	return []gate{whole, short}
}

// arrive brings the quota up to the moment of a call.
func (q *quota) arrive(now time.Time) {
	q.last = now
	q.occupy(now, 0)
	q.busyLast = q.busy
	for _, m := range q.meters {
		for i := range m.gates {
			m.gates[i].advance(now)
		}
	}
}

func (q *quota) occupy(now time.Time, change int) {
	q.busy += float64(min(q.inFlight, q.slots)) * now.Sub(q.busySince).Seconds()
	q.busySince = now
	q.inFlight += change
}

// check returns the refusal that a call of this cost earns, if any.
func (q *quota) check(price cost) *refusal {
	var worst *refusal
	for _, m := range q.meters {
		// A limit that is charged later, as output is, must at least not be spent.
		need, whole := max(price[m.unit], 1), &m.gates[0]
		var wait time.Duration
		for i := range m.gates {
			wait = max(wait, m.gates[i].wait(need))
		}
		never := need > whole.size
		if !never && (wait == 0 || worst != nil && wait <= worst.wait) {
			continue
		}
		worst = &refusal{kind: RateLimit, wait: wait, breach: breach{
			kind: m.kind, limit: int(whole.size), used: int(whole.size - max(whole.level, 0)), requested: int(need),
		}}
		if never {
			worst.kind, worst.wait = TooLarge, 0
			return worst
		}
	}
	if worst == nil && q.slots > 0 && q.inFlight-q.slots >= q.maxQueued {
		if q.running != nil {
			return &refusal{kind: Overloaded}
		}
		return &refusal{kind: RateLimit, message: "Too many concurrent requests. Wait for one to finish."}
	}
	return worst
}

// draw takes a cost from every limit, into debt if need be.
func (q *quota) draw(now time.Time, price cost) {
	for _, m := range q.meters {
		for i := range m.gates {
			m.gates[i].advance(now)
			m.gates[i].level -= price[m.unit]
		}
		if now.After(q.last) {
			m.allowed += price[m.unit]
		}
	}
}

// countFailure takes a request for a refused call. It causes no debt.
func (q *quota) countFailure() {
	for _, m := range q.meters {
		for i := range m.gates {
			if g := &m.gates[i]; m.unit == requests && g.level > 0 {
				g.level = max(g.level-1, 0)
			}
		}
	}
}

// read closes an arrival: it notes what has been allowed so far and returns what the headers show.
func (q *quota) read() gauge {
	now := gauge{at: q.last}
	for _, m := range q.meters {
		m.allowed = math.Inf(1)
		for i := range m.gates {
			m.allowed = min(m.allowed, m.gates[i].allowed())
		}
		g := &m.gates[0]
		now.of[m.kind] = reading{limit: int(g.size), remaining: int(max(g.level+rounding, 0)), reset: g.wait(g.size)}
	}
	if now.at.Sub(q.stale.at) >= time.Minute {
		q.stale = now
	}
	return now
}

// arrivalCost is what a call is charged as it arrives.
func (s *Server) arrivalCost(c *call) cost {
	estimate, most := float64((c.chars+3)/4+c.opaque), float64(c.maxTokens*c.choices)
	switch s.cfg.Charging {
	case UpFront:
		return cost{1, max(estimate, most), estimate, most}
	case PerMinute:
		return cost{1, estimate + most, estimate, most}
	}
	input := float64(c.input)
	if s.vendor.freeCache {
		input -= float64(c.cacheRead)
	}
	return cost{1, input, input, 0}
}
