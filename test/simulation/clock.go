package main

import "time"

const (
	instant = time.Millisecond // the clock's step
	horizon = 1 << 14          // instants that the wheel holds
)

// clock runs events in order of time, and those of one instant in the order they were set. It must run
// in a synctest bubble, whose time it keeps equal to its own.
type clock struct {
	elapsed time.Duration
	now     time.Time
	wheel   [horizon][]func()
	stopped bool
}

func (c *clock) slot(at time.Duration) *[]func() { return &c.wheel[at/instant%horizon] }

// after rounds d up to an instant.
func (c *clock) after(d time.Duration, event func()) {
	const turn = (horizon - 1) * instant
	if d > turn {
		c.after(turn, func() { c.after(d-turn, event) })
		return
	}
	slot := c.slot(c.elapsed + max(0, d) + instant - 1)
	*slot = append(*slot, event)
}

// every repeats an event for as long as it returns true.
func (c *clock) every(d time.Duration, event func() bool) {
	var again func()
	again = func() {
		if event() {
			c.after(d, again)
		}
	}
	c.after(d, again)
}

func (c *clock) play() {
	for slept := c.elapsed; !c.stopped; c.elapsed += instant {
		slot := c.slot(c.elapsed)
		if len(*slot) == 0 {
			continue
		}
		time.Sleep(c.elapsed - slept)
		c.now, slept = c.now.Add(c.elapsed-slept), c.elapsed
		for i := 0; i < len(*slot) && !c.stopped; i++ { // it may grow meanwhile
			(*slot)[i]()
		}
		clear(*slot)
		*slot = (*slot)[:0]
	}
}

// process is what can be killed or paused.
type process struct {
	dead, paused bool
	waiting      []func()
}

// do runs f now, when the process wakes, or never.
func (p *process) do(f func()) {
	switch {
	case p.dead:
	case p.paused:
		p.waiting = append(p.waiting, f)
	default:
		f()
	}
}

// repeat is a loop in the process. Like a ticker, it makes up for only one of the turns that a pause has cost.
func (p *process) repeat(c *clock, d time.Duration, f func()) {
	var due, turn func()
	due = func() { p.do(turn) }
	turn = func() {
		f()
		c.after(d, due)
	}
	c.after(d, due)
}

func (p *process) pause(c *clock, d time.Duration) {
	if p.paused {
		return
	}
	p.paused = true
	c.after(d, func() {
		waiting := p.waiting
		p.paused, p.waiting = false, nil
		for _, f := range waiting {
			p.do(f)
		}
	})
}
