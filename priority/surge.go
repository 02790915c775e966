package priority

import (
	"slices"
	"time"
)

const (
	binWidth = 2 * time.Second
	bins     = 60
	// surgeFloor is the share of a surge's peak under which it has ended.
	surgeFloor = 0.25
	// lastingBins is how many bins a surge must span, and still go on, to pass for a new rate.
	lastingBins = 3
	// usualSwing is how much higher than the rest a peak may be by chance.
	usualSwing = 1.5
)

// surgeMeter is a meter that expects a surge to come again only if another like it has been seen. A
// batch that was handed in once is backlog, and says nothing of what will arrive.
type surgeMeter struct {
	meter
	tokens [bins]float64 // newest first
	newest time.Time     // when tokens[0] began
}

func (m *surgeMeter) advance(now time.Time) {
	if n := now.Sub(m.newest) / binWidth; n >= bins {
		m.tokens, m.newest = [bins]float64{}, now
	} else if n > 0 {
		copy(m.tokens[n:], m.tokens[:])
		clear(m.tokens[:n])
		m.newest = m.newest.Add(n * binWidth)
	}
}

func (m *surgeMeter) add(now time.Time, w work) {
	m.advance(now)
	m.tokens[0] += w.tokens()
	m.meter.add(now, w, arrivalLife)
}

// recurring is the rate, with the highest surge cut down to the height of the others.
func (m *surgeMeter) recurring(now time.Time) work {
	if m.first.IsZero() || now.Sub(m.last) > bins*binWidth {
		return work{}
	}
	m.advance(now)
	peak := slices.Max(m.tokens[:])
	from := slices.Index(m.tokens[:], peak)
	to := from + 1
	for from > 0 && m.tokens[from-1] > surgeFloor*peak {
		from--
	}
	for to < bins && m.tokens[to] > surgeFloor*peak {
		to++
	}
	rate := m.rate(now, arrivalLife)
	if from <= 1 && to >= lastingBins && now.Sub(m.last) < binWidth { // the newest bin may have only just begun
		return rate
	}
	// The bins at either end may hold the surge's edges.
	from, to = max(from-1, 0), min(to+1, bins)
	var others float64
	for i, tokens := range &m.tokens {
		if i < from || i >= to {
			others = max(others, tokens)
		}
	}
	var all, kept float64
	weight, step := 1.0, fade(binWidth, arrivalLife)
	for _, tokens := range &m.tokens {
		all, kept = all+weight*tokens, kept+weight*min(tokens, usualSwing*others)
		weight *= step
	}
	return rate.upTo(rate.tokens() * kept / max(all, 1))
}
