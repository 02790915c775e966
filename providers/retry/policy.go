// Package retry says how long to wait before a call is tried again, and how many retries a model can bear.
package retry

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Policy says how often and how soon a failed call is tried again.
type Policy struct {
	Attempts  int // the first included
	Base, Cap time.Duration
	Budget    float64 // retries, as a share of recent calls
}

// Delay is the wait after the given attempt, counted from 1: anything from zero up to Base, doubled for
// each attempt and at most Cap. It comes on top of retryAfter, so that waiters do not all return at once.
func (p Policy) Delay(attempt int, retryAfter time.Duration) time.Duration {
	// A randomization of 1 spreads each wait from zero to twice the interval.
	b := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(p.Base, p.Cap)/2), backoff.WithMaxInterval(p.Cap/2),
		backoff.WithRandomizationFactor(1), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))
	for range min(attempt-1, 32) {
		b.NextBackOff()
	}
	return retryAfter + b.NextBackOff()
}
