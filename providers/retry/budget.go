package retry

import "time"

const (
	memory = 60 // seconds
	// However few calls there are, floor retries may go in any floorSpan seconds.
	floor     = 10
	floorSpan = 10
)

// Budget keeps one model's retries under a share of its recent first calls, so that retrying never
// multiplies the load on a provider in trouble. It is not safe for concurrent use.
type Budget struct {
	share   float64
	newest  int64
	seconds [memory]struct{ calls, retries int }
}

// NewBudget returns a budget with nothing spent.
func NewBudget(share float64) *Budget { return &Budget{share: share} }

func (b *Budget) advance(now time.Time) int64 {
	for s := max(b.newest+1, now.Unix()-memory+1); s <= now.Unix(); s++ {
		b.seconds[s%memory].calls, b.seconds[s%memory].retries, b.newest = 0, 0, s
	}
	return b.newest % memory
}

// Record counts a call that is not a retry on this model.
func (b *Budget) Record(now time.Time) { b.seconds[b.advance(now)].calls++ }

// Spend counts a retry.
func (b *Budget) Spend(now time.Time) { b.seconds[b.advance(now)].retries++ }

// Allow reports whether a retry may go now and, if not, when to ask again.
func (b *Budget) Allow(now time.Time) (bool, time.Time) {
	newest := b.advance(now)
	var calls, retries, lately int
	for age := range int64(memory) {
		s := b.seconds[(newest+memory-age)%memory]
		if calls, retries = calls+s.calls, retries+s.retries; age < floorSpan {
			lately = retries
		}
	}
	return lately < floor || float64(retries+1) <= b.share*float64(calls), time.Unix(b.newest+1, 0)
}
