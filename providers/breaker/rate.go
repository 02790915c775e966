package breaker

import (
	"fmt"
	"math"
	"time"
)

const (
	minSample      = 20
	firstThreshold = 0.10
	minThreshold   = 0.05
	maxThreshold   = 0.80
	// learning is the weight of the newest window in the baseline.
	learning = 0.2
	parts    = 12
)

type tally struct{ calls, failures, weight float64 }

// failureRate is the weighted share of calls that failed in a sliding window, and what is usual for it.
// Outcomes count when they arrive, so that slow failures count too.
type failureRate struct {
	width  time.Duration // of a slice
	newest int64
	window [parts]tally

	mean, variance float64
}

func newFailureRate(window time.Duration) failureRate {
	const deviation = firstThreshold / 4
	return failureRate{width: max(window/parts, 1), mean: firstThreshold - 2*deviation, variance: deviation * deviation}
}

func (r *failureRate) add(now time.Time, kind Kind) {
	if slice := now.UnixNano() / int64(r.width); slice > r.newest {
		if slice/parts != r.newest/parts {
			r.learn()
		}
		for i := max(r.newest+1, slice-parts+1); i <= slice; i++ {
			r.window[i%parts] = tally{}
		}
		r.newest = slice
	}
	t := &r.window[r.newest%parts]
	t.calls++
	t.weight += [...]float64{Failure: 1, Throttled: 1.5, Overloaded: 2}[kind]
	if kind == Failure || kind == Overloaded {
		t.failures++
	}
}

func (r *failureRate) total() (sum tally) {
	for _, t := range r.window {
		sum = tally{sum.calls + t.calls, sum.failures + t.failures, sum.weight + t.weight}
	}
	return sum
}

func (r *failureRate) learn() {
	if sum := r.total(); sum.calls >= minSample {
		off := min(1, sum.weight/sum.calls) - r.mean
		r.mean += learning * off
		r.variance = (1 - learning) * (r.variance + learning*off*off)
	}
}

func (r *failureRate) clear() { r.window = [parts]tally{} }

// excessive says so when the rate is above the usual by two standard deviations. 429s alone are never
// excessive: they only mean "wait".
func (r *failureRate) excessive(leastFailures int) string {
	sum := r.total()
	threshold := min(max(r.mean+2*math.Sqrt(r.variance), minThreshold), maxThreshold)
	if sum.calls < minSample || sum.failures < float64(leastFailures) || sum.weight <= threshold*sum.calls {
		return ""
	}
	r.learn() // so that a provider that always fails this much is in the end put up with
	return fmt.Sprintf("the weighted failure rate was %.0f%%, over the threshold of %.0f%%", 100*sum.weight/sum.calls, 100*threshold)
}
