package budget

import "time"

const (
	crowdedSlowdown = 6    // times slower than at its best, for a server to count as queueing
	crowdedLatency  = 20.0 // seconds that calls must also take
)

// crowding learns a limit on concurrency, from a 429 that names one or from a
// server that never refuses but queues, as self-hosted ones do.
type crowding struct {
	crowd         float64 // the limit; 0 for none
	latency, work mean    // of the last few calls
	best          float64 // the least latency for their work that calls have had
	refusedWith   int     // calls in flight at the last 429
	acceptedThen  float64 // and calls accepted before it
	round         uint64  // calls up to this one left before the limit last fell
}

// refusedAtSameCrowd reports whether 429s keep coming at one number of calls
// in flight, though calls end in between and no limit on rate is known.
func (a *Account) refusedAtSameCrowd() bool {
	return len(a.gauges) == 0 && a.episodes > 1 && a.total.requests > a.acceptedThen &&
		a.running >= 8 && max(a.running-a.refusedWith, a.refusedWith-a.running) <= 2
}

func (a *Account) watchLatency(now time.Time, c *call) {
	if a.crowd > 0 && float64(a.running)+2 >= a.crowd {
		a.crowd += 0.02
	}
	if len(a.gauges) > 0 || a.limits.Concurrency > 0 {
		return
	}
	// Reading a prompt is far quicker than writing, and every call has a fixed cost.
	const memory = 16
	a.latency.add(now.Sub(c.sent).Seconds(), memory)
	a.work.add(c.tally.output+c.tally.input/50+20, memory)
	slowness := a.latency.Value / a.work.Value
	if a.best *= 1.0001; a.best == 0 || slowness < a.best || a.latency.N < 4 {
		a.best = slowness
	}
	if slowness > crowdedSlowdown*a.best && a.latency.Value > crowdedLatency && c.serial > a.round && a.running > 1 {
		a.crowd, a.round = max(2, float64(a.running)/2), a.ledger.serial
	}
}
