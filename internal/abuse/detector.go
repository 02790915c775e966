// Package abuse tells when a caller has left its own habits far behind, and when an address is
// guessing keys. It does no I/O, is told the time, and remembers a bounded number of callers.
package abuse

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Signal is what gave a caller away.
type Signal string

// The signals.
const (
	Rate     Signal = "rate"
	Tokens   Signal = "tokens"
	Refusals Signal = "refusals"
	Failures Signal = "failures"
)

const (
	window = time.Minute
	// jump is how many times its baseline a caller must reach.
	jump = 10
	// sustained is for how many windows running. A batch, however large, arrives in fewer.
	sustained = 3
	// warmUp is how many windows of activity make a baseline, and memory how many it averages.
	warmUp, memory = 10, 60
	// maxFailures is how many calls in a row may fail by the caller's fault.
	maxFailures = 50
	// quiet is how long a caller is not flagged again.
	quiet = 10 * time.Minute
)

// gauge is a signal that is counted by the window.
type gauge struct {
	signal Signal
	floor  float32 // a window's count under this is never a jump
	cold   bool    // it needs no baseline
}

func gauges() [3]gauge {
	return [...]gauge{{Rate, 120, false}, {Tokens, 200_000, false}, {Refusals, 120, true}}
}

// Flag says that a caller is abusing its key.
type Flag struct {
	Signal   Signal  `json:"signal"`
	Observed float64 `json:"observed"` // in this minute, or for Failures in a row
	Baseline float64 `json:"baseline"` // in a usual minute of activity
}

// habits is what is remembered of one caller. Times are numbers of windows.
type habits struct {
	window, quietUntil int64
	count, baseline    [3]float32
	streak             [3]uint8 // whole windows running that were jumps
	windows, failures  uint16
}

// Detector watches callers, each against its own past. It is not safe for concurrent use.
type Detector[K comparable] struct {
	callers *simplelru.LRU[K, *habits]
	idle    int64
}

// NewDetector remembers at most size callers, each until it has been idle that long.
func NewDetector[K comparable](size int, idle time.Duration) *Detector[K] {
	callers, _ := simplelru.NewLRU[K, *habits](max(size, 1), nil) // fails only for a size under 1
	return &Detector[K]{callers: callers, idle: int64(idle / window)}
}

func windowOf(now time.Time) int64 { return now.Unix() / int64(window/time.Second) }

// Arrive counts a request, which may have been refused for the caller's own limit.
func (d *Detector[K]) Arrive(now time.Time, who K, tokens int64, refused bool) (Flag, bool) {
	h := d.habitsOf(now, who)
	h.count[0]++
	h.count[1] += float32(tokens)
	if refused {
		h.count[2]++
	}
	for i, g := range gauges() {
		if h.streak[i] >= sustained-1 && h.jumps(i, g) {
			return h.flag(Flag{g.signal, float64(h.count[i]), float64(h.baseline[i])})
		}
	}
	return Flag{}, false
}

// End counts a call that a provider has answered, or has refused by the caller's fault.
func (d *Detector[K]) End(now time.Time, who K, atFault bool) (Flag, bool) {
	h := d.habitsOf(now, who)
	if !atFault {
		h.failures = 0
	} else if h.failures++; h.failures >= maxFailures {
		h.failures = 0
		return h.flag(Flag{Signal: Failures, Observed: maxFailures})
	}
	return Flag{}, false
}

// Forget drops idle callers, a bounded number at a time.
func (d *Detector[K]) Forget(now time.Time) {
	for range 1024 {
		if _, h, ok := d.callers.GetOldest(); !ok || windowOf(now)-h.window <= d.idle {
			return
		}
		d.callers.RemoveOldest()
	}
}

func (d *Detector[K]) habitsOf(now time.Time, who K) *habits {
	w := windowOf(now)
	h, ok := d.callers.Get(who)
	if !ok {
		h = &habits{window: w}
		d.callers.Add(who, h)
	}
	if w > h.window {
		h.roll(w)
	}
	return h
}

func (h *habits) jumps(i int, g gauge) bool {
	return (g.cold || h.windows >= warmUp) && h.count[i] >= g.floor && h.count[i] > jump*h.baseline[i]
}

// roll closes a window. Idle ones teach nothing, so that a caller busy once a night has a high baseline.
func (h *habits) roll(next int64) {
	for i, g := range gauges() {
		jumped := h.jumps(i, g)
		if h.streak[i] = min(h.streak[i]+1, sustained); !jumped || next > h.window+1 {
			h.streak[i] = 0
		}
		// A jump teaches only once it has been flagged, and so cannot hide itself.
		if h.count[0] > 0 && (!jumped || h.window < h.quietUntil) {
			h.baseline[i] += (h.count[i] - h.baseline[i]) / float32(h.windows+1)
		}
	}
	if h.count[0] > 0 {
		h.windows = min(h.windows+1, memory)
	}
	h.window, h.count = next, [3]float32{}
}

func (h *habits) flag(f Flag) (Flag, bool) {
	if h.window < h.quietUntil {
		return Flag{}, false
	}
	h.quietUntil = h.window + int64(quiet/window)
	return f, true
}

// Rearm lets a caller be flagged again at once. It suits one that its flag has suspended.
func (d *Detector[K]) Rearm(who K) {
	if h, ok := d.callers.Peek(who); ok {
		h.quietUntil, h.streak = 0, [3]uint8{}
	}
}
