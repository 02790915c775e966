package budget

import "slices"

// Load is an amount of queued work, in the units that meters charge. The
// exported fields are the estimate at the time it was made. It also carries
// the raw sums behind them, which Forecast prices again with all that has been
// learned since, so combine loads with Add, Sub and Scale.
type Load struct {
	Requests float64
	Input    float64
	Output   float64 // expected, not the cap
	UpFront  float64 // what a provider that charges on arrival would take

	rawInput  float64              // Size.Input, uncorrected
	rawLarger float64              // LargerUpFront's charge, uncorrected
	rawCap    float64              // output caps
	capped    float64              // requests that set one
	classes   [sizeClasses]float32 // requests that generate output, by input size
}

// sizeClasses is the number of ranges of input size whose output is estimated apart.
const sizeClasses = 12

// Add returns l plus m.
func (l Load) Add(m Load) Load { return l.plus(&m, 1) }

// Sub returns l less m.
func (l Load) Sub(m Load) Load { return l.plus(&m, -1) }

// Scale returns l times f.
func (l Load) Scale(f float64) Load { return Load{}.plus(&l, f) }

func (l Load) plus(m *Load, f float64) Load {
	l.Requests += f * m.Requests
	l.Input += f * m.Input
	l.Output += f * m.Output
	l.UpFront += f * m.UpFront
	l.rawInput += f * m.rawInput
	l.rawLarger += f * m.rawLarger
	l.rawCap += f * m.rawCap
	l.capped += f * m.capped
	for i, n := range &m.classes {
		l.classes[i] += float32(f) * n
	}
	return l
}

// Unit is the load of a single request in a quarter of the room, for a queue to keep with each.
type Unit struct {
	input, output, upFront, rawInput, rawLarger, rawCap float32

	requests uint8
	class    uint8 // its size class plus one, or zero if it generates no output
}

// Unit packs the load of one request. It keeps seven digits of each amount.
func (l Load) Unit() Unit {
	return Unit{
		float32(l.Input), float32(l.Output), float32(l.UpFront), float32(l.rawInput), float32(l.rawLarger), float32(l.rawCap),
		uint8(l.Requests), uint8(slices.Index(l.classes[:], 1) + 1),
	}
}

// Tokens is the unit's expected input plus output.
func (u *Unit) Tokens() float64 { return float64(u.input) + float64(u.output) }

// Load unpacks the unit.
func (u *Unit) Load() Load {
	l := Load{
		Requests: float64(u.requests), Input: float64(u.input), Output: float64(u.output), UpFront: float64(u.upFront),
		rawInput: float64(u.rawInput), rawLarger: float64(u.rawLarger), rawCap: float64(u.rawCap),
	}
	if u.class > 0 {
		l.classes[u.class-1], l.capped = 1, min(l.rawCap, 1)
	}
	return l
}

// Load is the expected load of one request.
func (a *Account) Load(s Size) Load {
	t := a.estimator.expect(s)
	l := Load{
		Requests: 1, Input: t.input, Output: a.estimator.output(s), UpFront: t.larger,
		rawInput: float64(s.Input), rawLarger: t.larger, rawCap: t.cap,
	}
	if a.charge == SumUpFront {
		l.UpFront = t.input + t.cap
	}
	if !s.NoOutput {
		l.classes[classOf(s.Input)] = 1
		l.capped = min(t.cap, 1)
	}
	return l
}
