package notify

import (
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// MaxTries spreads a delivery over about two days.
	MaxTries    = 19
	longestWait = 24 * time.Hour
)

// Refusal is a failure that says something about the next try.
type Refusal struct {
	Reason     string
	Final      bool          // to try again would not help
	RetryAfter time.Duration // as the receiver asked
}

func (r *Refusal) Error() string { return r.Reason }

// Backoff gives the wait after a delivery's nth try failed with err, or false if it is to be given up.
// Waits double from a second to a day, less up to a quarter at random.
func Backoff(n int, err error) (time.Duration, bool) {
	refusal, refused := errors.AsType[*Refusal](err)
	if n >= MaxTries || (refused && refusal.Final) {
		return 0, false
	}
	wait := min(time.Second<<max(n-1, 0), longestWait)
	jitter := rand.N(wait / 4)
	if refused && refusal.RetryAfter > wait-jitter {
		return min(refusal.RetryAfter, longestWait) + jitter, true
	}
	return wait - jitter, true
}
