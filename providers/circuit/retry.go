package circuit

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Policy says how often and how soon a failed call is tried again.
type Policy struct {
	Attempts  int
	Base, Cap time.Duration
	Budget    float64
}

// Delay is the wait after an attempt: full jitter, on top of what the provider asked for.
func (p Policy) Delay(attempt int, retryAfter time.Duration) time.Duration {
	b := backoff.NewExponentialBackOff(backoff.WithInitialInterval(p.Base/2), backoff.WithMaxInterval(p.Cap/2),
		backoff.WithRandomizationFactor(1), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0))
	for range min(attempt-1, 32) {
		b.NextBackOff()
	}
	return retryAfter + b.NextBackOff()
}

// Budget keeps retries under a share of recent calls.
type Budget struct {
	share, credit float64
	at            time.Time
}

// NewBudget returns a budget with its floor available.
func NewBudget(share float64) *Budget { return &Budget{share: share, credit: 5} }

// Record counts a first call.
func (b *Budget) Record(time.Time) { b.credit = min(b.credit+b.share, 100) }

// Spend counts a retry.
func (b *Budget) Spend(time.Time) { b.credit-- }

// Allow reports whether a retry may go now, and if not, when.
func (b *Budget) Allow(now time.Time) (bool, time.Time) {
	if b.credit < 5 && !b.at.IsZero() {
		b.credit = min(5, b.credit+now.Sub(b.at).Seconds()/2)
	}
	b.at = now
	return b.credit >= 1, now.Add(time.Duration((1 - b.credit) * 2 * float64(time.Second)))
}
