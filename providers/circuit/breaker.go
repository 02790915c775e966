// Package circuit keeps work away from a provider, model or key that is failing, and paces retries.
// Nothing here is safe for concurrent use.
package circuit

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

// Settings say when a breaker opens and closes.
type Settings struct {
	Failures  int
	Cooldown  time.Duration
	Successes int
	OnChange  func(state, reason string)
}

// Kind is what an attempt says of the thing behind a breaker.
type Kind uint8

// The kinds of outcome.
const (
	Excluded Kind = iota
	Success
	Failure
	Throttled
	Overloaded
)

// Breaker stops calls after failures, and lets one probe through each cooldown.
type Breaker struct {
	settings Settings
	machine  *gobreaker.TwoStepCircuitBreaker[struct{}]
	opened   time.Time
	probing  bool
	forced   bool
	reason   string
}

var errExcluded, errFailed = errors.New("excluded"), errors.New("failed")

// New returns a closed breaker.
func New(s Settings) *Breaker {
	b := &Breaker{settings: s}
	b.machine = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: uint32(s.Successes), Timeout: s.Cooldown,
		IsExcluded:  func(err error) bool { return errors.Is(err, errExcluded) },
		ReadyToTrip: func(c gobreaker.Counts) bool { return b.forced || int(c.ConsecutiveFailures) >= s.Failures },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if b.probing = false; to == gobreaker.StateOpen {
				b.opened = time.Now()
			}
			s.OnChange(to.String(), b.reason)
		},
	})
	return b
}

// Closed reports whether calls pass freely.
func (b *Breaker) Closed() bool { return b.machine.State() == gobreaker.StateClosed }

// Reason is why the breaker last opened.
func (b *Breaker) Reason() string { return b.reason }

// Ready reports whether a call may begin, and if not, until when; zero means until an outcome.
func (b *Breaker) Ready(time.Time) (bool, time.Time) {
	if b.machine.State() == gobreaker.StateOpen {
		return false, b.opened.Add(b.settings.Cooldown)
	}
	return !b.probing, time.Time{}
}

// Pass is one call through a breaker.
type Pass struct {
	breaker *Breaker
	done    func(error)
	probe   bool
}

// Begin counts a call in.
func (b *Breaker) Begin(time.Time) Pass {
	done, _ := b.machine.Allow()
	b.probing = !b.Closed()
	return Pass{b, done, b.probing}
}

// Done counts the call out.
func (p Pass) Done(_ time.Time, kind Kind) {
	if p.done == nil {
		return
	}
	if p.probe {
		p.breaker.probing = false
	}
	switch kind {
	case Success:
		p.done(nil)
	case Failure, Overloaded:
		p.breaker.reason = "calls failed in a row"
		p.done(errFailed)
	default:
		p.done(errExcluded)
	}
}

// Trip opens the breaker now.
func (b *Breaker) Trip(_ time.Time, reason string) {
	if done, err := b.machine.Allow(); err == nil {
		b.forced, b.reason = true, reason
		done(errFailed)
		b.forced = false
	}
}
