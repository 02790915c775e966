package breaker

import (
	"fmt"
	"slices"
	"time"
)

const (
	maxSamples   = 1024
	risingPeriod = 3
)

// firstTokens judges the time to first token, one window at a time.
type firstTokens struct {
	began   time.Time
	samples []time.Duration // the window's latest
	seen    int
	usual   float64 // p95, in nanoseconds
	rising  int
}

// add gives a reason to trip when it closes a window that calls for one.
func (f *firstTokens) add(now time.Time, ttft time.Duration, s *Settings) string {
	if ttft <= 0 || (s.TTFTCeiling == 0 && s.TTFTRise == 0) {
		return ""
	}
	if f.seen == 0 {
		f.began = now
	}
	if len(f.samples) < maxSamples {
		f.samples = append(f.samples, 0)
	}
	f.samples[f.seen%maxSamples] = ttft
	if f.seen++; f.seen < minSample || now.Sub(f.began) < s.Window {
		return ""
	}
	slices.Sort(f.samples)
	p95 := f.samples[(len(f.samples)*95+99)/100-1]
	f.samples, f.seen = f.samples[:0], 0
	switch {
	case s.TTFTCeiling > 0 && p95 > s.TTFTCeiling:
		return fmt.Sprintf("p95 time to first token was %s, over the ceiling of %s", p95.Round(time.Millisecond), s.TTFTCeiling)
	case f.usual == 0:
		f.usual = float64(p95)
	case s.TTFTRise == 0 || float64(p95) <= s.TTFTRise*f.usual:
		f.usual, f.rising = f.usual+learning*(float64(p95)-f.usual), 0
	default:
		if f.rising++; f.rising == risingPeriod {
			was := time.Duration(f.usual)
			f.usual, f.rising = f.usual+learning*(float64(p95)-f.usual), 0
			return fmt.Sprintf("p95 time to first token rose from %s to %s", was.Round(time.Millisecond), p95.Round(time.Millisecond))
		}
	}
	return ""
}
