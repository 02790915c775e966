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
	lastingBins = 6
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
	if n := int64(now.Sub(m.newest) / binWidth); n >= bins {
		m.tokens, m.newest = [bins]float64{}, now
	} else if n > 0 {
		copy(m.tokens[n:], m.tokens[:])
		clear(m.tokens[:n])
		m.newest = m.newest.Add(time.Duration(n) * binWidth)
	}
}

func (m *surgeMeter) add(now time.Time, w work) {
	m.advance(now)
	m.tokens[0] += w.tokens()
	m.meter.add(now, w, arrivalLife)
}

// recurring is the rate that may be expected to go on.
func (m *surgeMeter) recurring(now time.Time) work {
	if m.first.IsZero() || now.Sub(m.last) >= (bins-1)*binWidth {
		return work{}
	}
	m.advance(now)
	watched := m.tokens[:]
	for watched[len(watched)-1] == 0 {
		watched = watched[:len(watched)-1]
	}
	from, to := highestSurge(watched)
	unfilled := 1 - now.Sub(m.newest).Seconds()/binWidth.Seconds() // of the newest bin
	var perBin float64
	// The newest bin may have only just begun.
	if goesOn := from <= 1 && now.Sub(m.last) < binWidth; goesOn && (to >= lastingBins || to == len(watched) && to > 2) {
		perBin = recentMean(watched[:to], unfilled)
	} else {
		perBin = meanWithout(watched, from-1, to+1, unfilled) // the bins at either end may hold its edges
	}
	return m.sum.times(perBin / binWidth.Seconds() / m.sum.tokens())
}

func highestSurge(tokens []float64) (from, to int) {
	peak := slices.Max(tokens)
	from = slices.Index(tokens, peak)
	for to = from + 1; to < len(tokens) && tokens[to] > surgeFloor*peak; {
		to++
	}
	for from > 0 && tokens[from-1] > surgeFloor*peak {
		from--
	}
	return from, to
}

func recentMean(tokens []float64, unfilled float64) float64 {
	sum, span := 0.0, -unfilled
	weight, step := 1.0, fade(binWidth, arrivalLife)
	for _, t := range tokens {
		sum, span, weight = sum+weight*t, span+weight, weight*step
	}
	return sum / span
}

// meanWithout cuts the bins from one index to another down to the height of the rest. It takes the
// present lull to be as long as the longest, or the mean would leap with each surge.
func meanWithout(tokens []float64, from, to int, unfilled float64) float64 {
	var others, sum float64
	var lull, longest int
	for i, t := range tokens {
		if i < from || i >= to {
			others = max(others, t)
		}
		if lull++; t > 0 {
			lull = 0
		}
		longest = max(longest, lull)
	}
	for _, t := range tokens {
		sum += min(t, usualSwing*others)
	}
	present := slices.IndexFunc(tokens, func(t float64) bool { return t > 0 })
	return sum / max(1, float64(min(len(tokens)+longest-present, bins))-unfilled)
}
