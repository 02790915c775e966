package budget

import (
	"math"
	"time"
)

const (
	rampStart = 8     // calls a second before the provider has answered
	rampKnown = 20    // the same, when its limits are configured
	rampBlind = 150   // the most, until it has answered
	rampOpen  = 40    // and once it has answered
	rampStep  = 2     // calls a second gained with each call sent
	rampCreep = 0.005 // the same, after a provider has asked for slower growth
	rampTop   = 1e6
)

// ramp spaces out an account's first calls and widens exponentially as they
// go. Refusals come back within moments even where answers take minutes, so a
// wrong limit or level is found at the price of a few calls, not of a whole burst.
type ramp struct {
	rate, step float64
	burst, top float64
	debt       float64 // calls sent ahead of the rate, as of at
	at         time.Time
	recent     float64 // calls a second lately, as of at
	slowUntil  time.Time
}

func (r *ramp) reset() { r.rate, r.step, r.burst, r.top = rampStart, rampStep, 1, rampBlind }

func (r *ramp) open() {
	r.rate, r.burst = max(r.rate, rampOpen), 8
}

func (r *ramp) owed(now time.Time) float64 {
	if r.debt == 0 {
		return 0
	}
	return max(0, r.debt-r.rate*max(0, now.Sub(r.at).Seconds()))
}

// allowance is how many calls may go at once: 20 ms worth, so that a late timer loses nothing.
func (r *ramp) allowance() float64 { return max(r.burst, r.rate/50) }

func (r *ramp) wait(now time.Time) float64 {
	return (r.owed(now) + 1 - r.allowance() - 1e-6) / r.rate
}

// waitFor is the seconds until n more calls have gone.
func (r *ramp) waitFor(now time.Time, n float64) float64 {
	return math.Log1p(max(0, r.owed(now)+n-r.allowance())*r.step/r.rate) / r.step
}

func (r *ramp) take(now time.Time) {
	const memory = 5 // seconds
	r.recent = r.recent/(1+max(0, now.Sub(r.at).Seconds())/memory) + 1.0/memory
	r.debt, r.at = r.owed(now)+1, now
	if r.step < rampStep && now.After(r.slowUntil) {
		r.step = rampStep
	}
	r.rate = min(r.rate+r.step, r.top)
}

// reward widens faster where answers are quick, since mistakes there are found quickly too. Where they
// are slow, the level is old news, and a rush to the bottom of the bucket would be refused by the dozen.
func (r *ramp) reward(latency time.Duration) {
	r.top = min(r.top+max(1, 25/math.Pow(latency.Seconds(), 2)), rampTop)
	r.rate = min(r.rate+r.step*min(5, 0.1/latency.Seconds()), r.top)
}

// narrow starts the widening again, so that a backlog does not leave all at once after a pause.
func (r *ramp) narrow() {
	if r.step == rampStep {
		r.rate, r.burst, r.debt = max(rampStart, min(r.rate, r.recent)), 1, 0
	}
}

// ease spreads out the calls that a correction has made room for, in case it is wrong.
func (r *ramp) ease() {
	r.rate, r.burst = min(r.rate, max(rampBlind, 2*r.recent)), min(r.burst, 2)
}

// slow halves the rate and climbs gently from there.
func (r *ramp) slow(now time.Time) {
	r.rate, r.step, r.burst = max(1, min(r.rate, r.recent)/2), rampCreep, 1
	r.debt, r.slowUntil = 0, now.Add(15*time.Minute)
}
