package priority

import "github.com/weir/weir/budget"

// work is a number of items and their load. Estimates hold fractions of both.
type work struct {
	items float64
	load  budget.Load
}

func (w work) plus(o work) work     { return work{w.items + o.items, w.load.Add(o.load)} }
func (w work) minus(o work) work    { return work{w.items - o.items, w.load.Sub(o.load)} }
func (w work) times(f float64) work { return work{w.items * f, w.load.Scale(f)} }

// tokens is what fairness is measured in. Each item counts one more than its size, so that
// empty requests are not free.
func (w work) tokens() float64 { return w.load.Input + w.load.Output + w.items }

// upTo is the part of w that holds the given tokens, or all of w if it holds fewer.
func (w work) upTo(tokens float64) work {
	switch all := w.tokens(); {
	case tokens <= 0 || all <= 0:
		return work{}
	case tokens < all:
		return w.times(tokens / all)
	}
	return w
}

// line is an amount of work that grows with virtual time.
type line struct{ base, slope work }

func (l *line) add(o line)       { l.base, l.slope = l.base.plus(o.base), l.slope.plus(o.slope) }
func (l *line) sub(o line)       { l.base, l.slope = l.base.minus(o.base), l.slope.minus(o.slope) }
func (l line) at(v float64) work { return l.base.plus(l.slope.times(v)) }
