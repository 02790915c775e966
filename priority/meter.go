package priority

import (
	"math"
	"time"
)

// Time constants of the averages behind Ahead.
const (
	arrivalLife = 30 * time.Second // spans several bursts
	paceLife    = 3 * time.Second  // soon forgets the rush from a full bucket
	matureAfter = 8 * time.Second  // until a new stream within a tier counts in full
)

// meter is an exponentially weighted rate of work.
type meter struct {
	sum         work
	first, last time.Time
}

// fade is the weight left to something of the given age.
func fade(age, life time.Duration) float64 { return math.Exp(-float64(max(age, 0)) / float64(life)) }

func (m *meter) add(now time.Time, w work, life time.Duration) {
	if m.first.IsZero() {
		m.first = now
	} else {
		w = w.plus(m.sum.times(fade(now.Sub(m.last), life)))
	}
	m.sum, m.last = w, now
}

// span is the weighted number of seconds that the meter has watched. It is at least least, so that
// the first few items do not pass for a torrent.
func (m *meter) span(now time.Time, life, least time.Duration) float64 {
	return life.Seconds() * (1 - fade(max(now.Sub(m.first), least), life))
}

// rate is the work a second.
func (m *meter) rate(now time.Time, life time.Duration) work {
	if m.first.IsZero() {
		return work{}
	}
	return m.sum.times(fade(now.Sub(m.last), life) / m.span(now, life, life/10))
}

func (m *meter) established() bool { return m.last.Sub(m.first) >= 2*time.Second }

// beyond is the tokens a second by which the latest rate is over the one that is counted.
func (m *meter) beyond(now time.Time, counted work) float64 {
	return max(0, m.rate(now, arrivalLife).tokens()-counted.tokens())
}

// maturity grows from 0 to 1 over a meter's first seconds.
func (m *meter) maturity(now time.Time) float64 {
	age := min(1, now.Sub(m.first).Seconds()/matureAfter.Seconds())
	return age * age
}

// flowing reports whether work has been coming for a while and has not stopped, as opposed to a
// batch that was handed in at once.
func (m *meter) flowing(now time.Time) bool {
	const gaps = 5 // a Poisson stream pauses this many mean gaps less than once in a hundred
	return m.established() && now.Sub(m.last).Seconds()*m.rate(now, arrivalLife).items < gaps
}
