package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	burstSlot   = 3 * time.Second
	burstFactor = 4
	// rounding forgives floating-point error, so that a call made exactly on time passes.
	rounding = 1e-6
)

// gate is one allowance: a bucket that refills continuously, or a counter
// that resets at fixed times.
type gate struct {
	size   float64
	period time.Duration // in which size is granted
	fixed  bool
	offset time.Duration // of fixed windows from the UTC clock

	neighbour Neighbour
	seed      uint64

	opened, now time.Time
	level       float64 // negative when in debt
	taken       float64 // by the neighbour
}

func (g *gate) rate() float64 { return g.size / g.period.Seconds() }

func (g *gate) windowStart(t time.Time) time.Time {
	return t.Add(-g.offset).Truncate(g.period).Add(g.offset)
}

// advance plays refills, resets and the neighbour's use up to now.
func (g *gate) advance(now time.Time) {
	for g.now.Before(now) {
		end, share := now, g.neighbour.Share
		if g.neighbour.Bursty {
			slot := g.now.Sub(g.opened).Truncate(burstSlot)
			end = earlier(end, g.opened.Add(slot+burstSlot))
			share *= burstFactor
			if rand.NewPCG(g.seed, uint64(slot/burstSlot)).Uint64()%burstFactor != 0 {
				share = 0
			}
		}
		var reset time.Time
		if g.fixed {
			reset = g.windowStart(g.now).Add(g.period)
			end = earlier(end, reset)
		}
		grant := g.rate() * end.Sub(g.now).Seconds()
		refill := grant
		if g.fixed {
			refill = 0
		}
		took := min(share*grant, max(g.level, 0)+refill)
		g.taken += took
		g.level = min(g.size, g.level+refill-took)
		if g.fixed && !end.Before(reset) {
			g.level = g.size
		}
		g.now = end
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// wait is how long until the gate holds n, were there no neighbour. A call
// larger than the gate passes when the gate is full, and leaves it in debt.
func (g *gate) wait(n float64) time.Duration {
	short := min(n, g.size) - g.level
	switch {
	case short <= rounding:
		return 0
	case g.fixed:
		return g.windowStart(g.now).Add(g.period).Sub(g.now)
	}
	return time.Duration(math.Ceil((short - rounding/2) / g.rate() * float64(time.Second)))
}

// allowed is what the gate has offered since it opened, less what the neighbour took.
func (g *gate) allowed() float64 {
	if !g.fixed {
		return g.size + g.rate()*g.now.Sub(g.opened).Seconds() - g.taken
	}
	start := g.windowStart(g.now)
	closed := float64(start.Sub(g.windowStart(g.opened)) / g.period)
	if closed == 0 {
		return g.size - g.taken
	}
	// Work may run out part-way through the last window, so that one counts for
	// the time that has passed in it, or for what was drawn if that is more.
	return closed*g.size + max(g.size-g.level, g.rate()*g.now.Sub(start).Seconds()) - g.taken
}
