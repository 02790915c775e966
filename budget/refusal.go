package budget

import (
	"cmp"
	"math"
	"time"
)

// throttle is what 429s have taught an account.
type throttle struct {
	ramp        ramp
	pausedUntil time.Time
	pausedBy    Kind
	episode     uint64 // 429s of calls up to this one tell nothing new
	refusedAt   time.Time
	streak      int // episodes with no success between
	episodes    int // episodes with no long calm between

	// Calls accepted: all of them, and those of the last minute or two.
	total  tally
	recent tally
	since  time.Time // of recent
}

// evidence is the last time that a gauge with no headers was found spent.
type evidence struct {
	spentAt    time.Time
	spentTotal float64
	untested   bool // its limit is a first guess, which may be far too low
}

func (a *Account) pauseKind() Kind { return cmp.Or(a.pausedBy, RPM) }

func (t *tally) add(u *tally, f float64) {
	t.requests += f * u.requests
	t.input += f * u.input
	t.cached += f * u.cached
	t.output += f * u.output
	t.larger += f * u.larger
	t.cap += f * u.cap
}

func (a *Account) accepted(now time.Time, c *call) {
	a.firstAnswer(now)
	a.ramp.reward(now.Sub(c.sent))
	if c.serial > a.episode {
		a.streak = 0
	}
	a.total.add(&c.tally, 1)
	if a.since.IsZero() {
		a.since = c.sent
	}
	if age := now.Sub(a.since); age > 2*time.Minute {
		a.recent.add(&a.recent, time.Minute.Seconds()/age.Seconds()-1)
		a.since = now.Add(-time.Minute)
	}
	a.recent.add(&c.tally, 1)
	a.watchLatency(now, c)
}

// refused learns from a 429. All the calls that were under way together count as one.
func (a *Account) refused(now time.Time, c *call, asked *tally, o *Outcome) {
	c.refused = true
	told := a.read(now, c, o.Readings)
	a.firstAnswer(now)
	a.review(now)
	pause := o.RetryAfter
	if o.Daily && a.rule.PacificDay {
		pause = max(pause, periodEnd(now, RPD, pacific()).Sub(now))
	}
	if o.Kind != "" {
		a.pausedBy = o.Kind
	}
	if c.serial > a.episode {
		if now.Sub(a.refusedAt) > 2*time.Minute {
			a.episodes = 0
		}
		a.episode, a.refusedAt = a.ledger.serial, now
		a.streak++
		a.episodes++
		a.ramp.narrow()
		switch {
		case o.Ramp:
			a.ramp.slow(now)
		case o.Daily:
			pause = cmp.Or(pause, time.Minute)
		case o.Kind == Concurrency || !told && a.refusedAtSameCrowd():
			a.crowd = max(1, float64(a.running)*0.9)
		case told || a.answersWithHeaders(now):
			a.explain(now, asked, o.Kind, told)
		default:
			a.infer(now, o.Kind)
		}
		a.refusedWith, a.acceptedThen = a.running, a.total.requests
		if o.RetryAfter == 0 {
			pause = max(pause, min(100*time.Millisecond<<min(2*(a.streak-1), 10), 30*time.Second))
		}
		a.save()
	}
	a.Pause(now.Add(pause))
}

func (a *Account) answersWithHeaders(now time.Time) bool {
	for _, g := range a.gauges {
		if now.Sub(g.heard) <= anchorLife {
			return true
		}
	}
	return false
}

// explain finds the cause of a 429 from a provider that tells its levels. If no
// meter was spent, it enforces one over less than a minute.
func (a *Account) explain(now time.Time, asked *tally, named Kind, told bool) {
	full := 0.99
	if !told {
		full = 0.8 // the levels are older than this refusal
	}
	var suspect *gauge
	var ahead float64 // seconds' worth that the suspect was ahead of an even pace
	for _, g := range a.gauges {
		if g.role != provider {
			continue
		}
		if max(g.used, g.anchor.high)+a.amount(g.kind, asked) > g.limit*full {
			g.surprise += 1.5 * leastMargin * g.limit
			return
		}
		if !a.couldMean(named, g) {
			continue
		}
		lead := (g.used + a.amount(g.kind, asked)) / g.fullRate()
		if g.belief.Depth > 0 {
			lead++ // pacing hides how hard it is pressed
		}
		if lead > ahead {
			suspect, ahead = g, lead
		}
	}
	if ahead < 0.9 || ahead > 15 && a.episodes < 3 {
		return // a passing fault is likelier
	}
	if b := &suspect.belief; b.Depth == 0 && !suspect.window {
		b.Depth = looseDepth
	} else if b.Depth != tightDepth {
		b.Depth, b.Slowdown = tightDepth, 0.01
	} else if a.coming <= a.pipeline(suspect) || a.pipeline(suspect) == 0 {
		// Otherwise the calls sent before pacing began are still being paid for.
		b.Slowdown = min(0.5, b.Slowdown+0.02)
	}
	a.build(now)
	if g := a.gauge(suspect.kind, pace); g != nil {
		// Let the provider's short bucket refill a little, as a margin.
		_, coming := a.split(a.charge, g.kind, &tally{output: a.coming, cap: 1})
		g.used = g.limit + 0.4*g.rate + coming
	}
}

// infer guesses a limit from a 429 alone. Between two moments when a bucket was
// empty, what it accepted is its refill; before the first, it also gave up its contents.
func (a *Account) infer(now time.Time, named Kind) {
	running := tally{}
	for _, c := range a.calls {
		if c.ended.IsZero() {
			running.add(&c.tally, 1)
		}
	}
	total, recent := a.total, a.recent
	total.add(&running, 1)
	recent.add(&running, 1)
	if a.episodes < 2 || recent.requests < 20 && (a.recent.requests == 0 || a.episodes < 3) {
		return // too little to go on; it may be a passing fault
	}
	if len(a.gauges) == 0 && a.total.requests == a.acceptedThen && a.episodes < 5 {
		return // until a call ends, it may as well be a limit on concurrency
	}
	g := a.ensure(now, a.likeliest(named), provider)
	sent, span := a.amount(g.kind, &total), now.Sub(g.spentAt)
	limit := g.limit
	switch {
	case span > 5*time.Minute:
		age := 0.0
		if !a.since.IsZero() {
			age = now.Sub(a.since).Minutes()
		}
		if guess := a.amount(g.kind, &recent) / (1 + age); g.limit == 0 || g.used < 0.8*g.limit {
			limit, g.untested = guess, true
		}
		g.spentAt, g.spentTotal = now, sent
	case span > 5*time.Second:
		limit = max(limit/2, 0.97*(sent-g.spentTotal)/span.Minutes())
		g.spentAt, g.spentTotal, g.untested = now, sent, false
	default:
		limit *= 0.95
	}
	if known := cmp.Or(g.belief.Told, a.limits.of(g.kind)); known == 0 || limit < 0.9*known || g.belief.Inferred > 0 && limit < known {
		typical := a.typical()
		g.belief.Told, g.belief.Inferred = 0, max(limit, a.amount(g.kind, &typical), 1)
	}
	a.build(now)
	g.used, g.unsure = g.limit, now
	g.take(now, 0)
	a.ledger.touch(&g.meter)
}

// couldMean reports whether a 429 that named a kind, or none, may be about the minute's gauge g.
func (a *Account) couldMean(named Kind, g *gauge) bool {
	switch {
	case g.kind.period() != time.Minute:
		return false
	case named == "" || named == g.kind:
		return true
	default:
		return named.countsRequests() == g.kind.countsRequests() && a.gauge(named, provider) == nil
	}
}

// likeliest is the minute's meter that a 429 with no headers is about.
func (a *Account) likeliest(named Kind) Kind {
	var fullest *gauge
	for _, g := range a.gauges {
		if g.role == provider && a.couldMean(named, g) && (fullest == nil || g.used/g.limit > fullest.used/fullest.limit) {
			fullest = g
		}
	}
	switch {
	case fullest != nil:
		return fullest.kind
	case named == TPM || named == ITPM || named == OTPM:
		return named
	default:
		return RPM
	}
}

// creep tries for more while a guessed limit binds, faster the longer no 429 has come.
func (a *Account) creep(now time.Time, g *gauge, elapsed float64) {
	calm := now.Sub(a.refusedAt).Seconds()
	if g.belief.Depth > 0 && calm > time.Hour.Seconds() {
		g.belief.Depth, g.belief.Slowdown, a.stale = 0, 0, true
		a.ramp.narrow()
	}
	if g.belief.Inferred == 0 || g.used < g.limit/2 {
		return
	}
	// Each try ends in a 429, so with few calls to share its cost, tries are further apart.
	boldness := min(1, max(0.15, a.ramp.recent/20))
	if g.untested {
		boldness = 5
	}
	limit := g.limit * math.Exp(0.001*min(calm*boldness, 60)*min(elapsed, 5))
	g.belief.Inferred = limit
	if configured := a.limits.of(g.kind); configured > 0 && limit >= configured {
		limit, g.belief.Inferred = configured, 0
	}
	g.used += limit - g.limit
	g.setLimit(limit)
}
