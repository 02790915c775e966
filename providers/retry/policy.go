// Package retry says how long to wait before a call is tried again, and how many retries a model can bear.
package retry

import (
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Policy says how often and how soon a failed call is tried again.
type Policy struct {
	Attempts  int // the first included
	Base, Cap time.Duration
	Budget    float64 // retries, as a share of recent calls
	// Jitter is the source of the delays' randomness, for those who must repeat them. Nil means math/rand's.
	Jitter *rand.Rand
}

// Delay is the wait after the given attempt, counted from 1: anything from zero up to Base, doubled for
// each attempt and at most Cap. It comes on top of retryAfter, so that waiters do not all return at once.
func (p Policy) Delay(attempt int, retryAfter time.Duration) time.Duration {
	b := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(p.Base, p.Cap)), backoff.WithMaxInterval(p.Cap),
		backoff.WithRandomizationFactor(0), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))
	for range min(attempt-1, 32) {
		b.NextBackOff()
	}
	draw := rand.Float64
	if p.Jitter != nil {
		draw = p.Jitter.Float64
	}
	return retryAfter + time.Duration(draw()*float64(b.NextBackOff()))
}
