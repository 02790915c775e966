package degrade

import (
	"cmp"
	"math/bits"
	"time"
)

const (
	// Calm is how long a step stays engaged after its signals were last over half their triggers.
	Calm = 10 * time.Second
	// brief is a wait too short to be worth a lesser answer, unless a trigger says so.
	brief = time.Second
)

// Signals describe the load as one request meets it.
type Signals struct {
	Health
	Line                  // for its route's own models
	Smaller *Line         // for the best smaller model that could serve it, if there is one
	Waited  time.Duration // so far
	// AsyncAfter is the caller's own bound on its wait, in place of the route's trigger for Async.
	AsyncAfter *time.Duration
}

// Line is the wait for some models.
type Line struct {
	Wait     time.Duration // expected, from now
	Depth    int           // requests ahead
	Down     bool          // all their breakers are open
	Rigid    bool          // trimmed, the request would wait as long, as when the limit counts calls
	Personal bool          // the limit that binds is the caller's own, and says nothing of the route
}

// Ladder is the state of one route's steps. A step engages as soon as a signal passes its trigger, and
// releases once all have stayed under half of it for [Calm].
type Ladder struct {
	rungs [stepCount]rung
}

type rung struct {
	Trigger
	engaged  time.Time // until when
	strained time.Time // until when a signal other than the wait holds it
}

// NewLadder returns a ladder with no step engaged.
func NewLadder(p Policy) *Ladder {
	l := &Ladder{}
	for i, t := range p.triggers() {
		l.rungs[i].Trigger = t
	}
	return l
}

func (l *Ladder) rung(step Steps) *rung { return &l.rungs[bits.TrailingZeros8(uint8(step))] }

// Engaged gives the steps that the route is taking, or is about to take again.
func (l *Ladder) Engaged(now time.Time) (steps Steps) {
	for i := range l.rungs {
		steps |= only(1<<i, now.Before(l.rungs[i].engaged))
	}
	return steps
}

// Engage records that one step was taken for a reason other than its trigger.
func (l *Ladder) Engage(now time.Time, step Steps) { l.rung(step).engaged = now.Add(Calm) }

// Bears reports whether a wait is within one step's trigger.
func (l *Ladder) Bears(step Steps, wait time.Duration) bool {
	return wait <= cmp.Or(l.rung(step).Wait, brief)
}

// Decide picks a request's steps from those allowed. Each is judged by the wait that the steps before
// it leave, and is passed over if it would not help. A canned step comes alone.
func (l *Ladder) Decide(now time.Time, allowed Steps, s Signals) (taken Steps) {
	over := func(step Steps) bool { return allowed.Has(step) && l.rung(step).overflows(now, &s) }
	if s.Smaller != nil && !s.Smaller.Down && over(Model) && (s.Down || s.Smaller.Wait == 0 || s.Smaller.Wait < s.Wait) {
		taken, s.Line, s.Health = Model, *s.Smaller, Health{}
	}
	if !s.Down && allowed.Has(Feature) {
		r := l.rung(Feature)
		// A slow model is sped up by shorter requests even when nothing waits for it.
		slow := r.P95 > 0 && s.P95 > r.P95/2
		if !s.Rigid || slow {
			taken |= only(Feature, r.overflows(now, &s) || slow && now.Before(r.strained))
		}
	}
	if allowed.Has(Async) {
		// A caller that can take the real answer later is never given a canned one.
		if s.AsyncAfter != nil {
			return taken | only(Async, s.Down || s.exceeds(*s.AsyncAfter))
		}
		return taken | only(Async, over(Async))
	}
	if over(Retrieved) || over(Template) {
		return allowed.LastResort()
	}
	return taken
}

// overflows takes in the signals, and reports whether the request is among those that the step is for.
func (r *rung) overflows(now time.Time, s *Signals) bool {
	if s.Personal {
		return r.Wait > 0 && s.exceeds(r.Wait)
	}
	calm := now.Add(Calm)
	if strain := max(ratio(s.Rate429, r.Rate429), ratio(s.P95, r.P95), ratio(s.Depth, r.Depth)); presses(strain, now, r.strained) {
		r.strained, r.engaged = calm, calm
	}
	if s.Down || presses(ratio(s.Waited+s.Wait, r.Wait), now, r.engaged) {
		r.engaged = calm
	}
	return s.Down || r.Wait > 0 && s.exceeds(r.Wait) || now.Before(r.strained) && s.exceeds(brief)
}

func presses(load float64, now, heldUntil time.Time) bool {
	return load > 1 || load > 0.5 && now.Before(heldUntil)
}

func ratio[T ~int | ~int64 | ~float64](signal, trigger T) float64 {
	if trigger == 0 {
		return 0
	}
	return float64(signal) / float64(trigger)
}

// exceeds spares a request that has waited nearly all of bound and is about to start.
func (s *Signals) exceeds(bound time.Duration) bool {
	return s.Waited > bound || s.Waited+s.Wait > bound && s.Wait > min(brief, bound)
}
