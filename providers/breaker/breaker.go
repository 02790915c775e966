// Package breaker keeps work away from a provider, model or key that is failing. The leader runs one
// Breaker for each over all workers' reports, so the fleet opens, probes and recovers as one.
//
// Nothing here is safe for concurrent use. gobreaker reads the clock itself, so the times passed in
// must be the real ones, or those of testing/synctest.
package breaker

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sony/gobreaker/v2"
)

// After a breaker closes, the calls let through at once start at rampStart, grow by one with each
// success and double every rampStep, until rampSteps have passed.
const (
	rampStart = 2
	rampStep  = 500 * time.Millisecond
	rampSteps = 10
)

// Settings say when a breaker opens and closes.
type Settings struct {
	Failures  int           // in a row, that open it
	Window    time.Duration // over which the failure rate and the time to first token are taken
	Cooldown  time.Duration // between probes
	Successes int           // probes that must pass

	TTFTCeiling time.Duration // opens it when a window's p95 is above this; 0 for never
	TTFTRise    float64       // or this many times the usual for three windows; 0 for never

	// OnChange is told each new state: open, half-open or closed.
	OnChange func(state, reason string)
}

// Kind is what a call says of the thing behind a breaker.
type Kind uint8

// The kinds of outcome.
const (
	Excluded   Kind = iota // nothing: it was cancelled, or the caller was at fault
	Success                // it was answered
	Failure                // weighs 1 in the failure rate
	Throttled              // a 429; weighs 1.5, but only beside real failures
	Overloaded             // a 503 or 529; weighs 2
)

// Outcome is how a call ended.
type Outcome struct {
	Kind Kind
	TTFT time.Duration // time to the first token; 0 when not known
}

// Breaker stops calls after failures, lets one probe through each cooldown, and then ramps up.
type Breaker struct {
	settings Settings
	machine  *gobreaker.TwoStepCircuitBreaker[struct{}]
	rate     failureRate
	ttft     firstTokens

	state   gobreaker.State
	spell   uint64 // counts changes of state, so that a call from before one is not judged after it
	since   time.Time
	reason  string
	forcing string // the reason for a trip that is under way

	probed    time.Time // when the probe that is out began
	running   int       // calls begun in this spell
	successes int
}

var errFailed = errors.New("failed")

// New returns a closed breaker.
func New(s Settings) *Breaker {
	b := &Breaker{settings: s, rate: newFailureRate(s.Window)}
	b.machine = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: uint32(s.Successes), Timeout: s.Cooldown, OnStateChange: b.changed,
		ReadyToTrip: func(c gobreaker.Counts) bool { return b.forcing != "" || int(c.ConsecutiveFailures) >= s.Failures },
	})
	return b
}

func (b *Breaker) changed(_ string, from, to gobreaker.State) {
	switch {
	case to == gobreaker.StateClosed:
		b.reason = ""
	case b.forcing != "":
		b.reason = b.forcing
	case from == gobreaker.StateClosed:
		b.reason = fmt.Sprintf("%d calls in a row failed", b.settings.Failures)
	}
	b.state, b.since, b.probed, b.running, b.successes = to, time.Now(), time.Time{}, 0, 0
	b.spell++
	b.rate.clear()
	if b.settings.OnChange != nil {
		b.settings.OnChange(to.String(), b.reason)
	}
}

// Closed reports whether the breaker takes its subject to be healthy. It may still be ramping up.
func (b *Breaker) Closed() bool { return b.state == gobreaker.StateClosed }

// Reason is why the breaker is not closed.
func (b *Breaker) Reason() string { return b.reason }

// Ready reports whether a call may begin and, if not, by when one may. An outcome can make it sooner.
func (b *Breaker) Ready(now time.Time) (ok bool, until time.Time) {
	if b.Closed() {
		steps := int(now.Sub(b.since) / rampStep)
		if b.spell == 0 || steps >= rampSteps || float64(b.running) < math.Ldexp(float64(rampStart+b.successes), steps) {
			return true, time.Time{}
		}
		return false, b.since.Add(time.Duration(steps+1) * rampStep)
	}
	if b.machine.State() == gobreaker.StateOpen {
		return false, b.since.Add(b.settings.Cooldown + time.Millisecond)
	}
	// A probe that is slow, or lost, holds up the next for no more than a cooldown.
	if next := b.probed.Add(b.settings.Cooldown); now.Before(next) {
		return false, next
	}
	return true, time.Time{}
}

// Pass is one call through a breaker. The zero Pass does nothing.
type Pass struct {
	breaker *Breaker
	spell   uint64
}

// Begin counts in a call that Ready has allowed.
func (b *Breaker) Begin(now time.Time) Pass {
	if b.running++; !b.Closed() {
		b.probed = now
	}
	return Pass{b, b.spell}
}

// Done counts the call out. Call it once.
func (p Pass) Done(now time.Time, o Outcome) {
	b := p.breaker
	if b == nil || p.spell != b.spell {
		return
	}
	b.running, b.probed = b.running-1, time.Time{}
	switch o.Kind {
	case Throttled:
		b.rate.add(now, o.Kind)
	case Success:
		b.successes++
		b.rate.add(now, o.Kind)
		b.record(nil)
		if why := b.ttft.add(now, o.TTFT, &b.settings); why != "" {
			b.Trip(why)
		}
	case Failure, Overloaded:
		b.rate.add(now, o.Kind)
		b.record(errFailed)
		if why := b.rate.excessive(b.settings.Failures); why != "" {
			b.Trip(why)
		}
	}
}

// record takes gobreaker's two steps together. Were the first taken when a call begins, a lost probe
// would wedge it.
func (b *Breaker) record(outcome error) {
	if done, err := b.machine.Allow(); err == nil {
		done(outcome)
	}
}

// Trip opens the breaker now, unless it is open already.
func (b *Breaker) Trip(reason string) {
	b.forcing = reason
	b.record(errFailed)
	b.forcing, b.reason = "", reason
}
