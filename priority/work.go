package priority

import "github.com/weir/weir/budget"

// work is a number of items and their load. Estimates hold fractions of both.
type work struct {
	items   float64
	squares float64 // the sum of the items' tokens squared, which tells how much their sizes vary
	load    budget.Load
}

// oneItem is the work of an item with the given load.
func oneItem(load budget.Load) work {
	w := work{items: 1, load: load}
	w.squares = w.tokens() * w.tokens()
	return w
}

func (w work) plus(o work) work {
	return work{w.items + o.items, w.squares + o.squares, w.load.Add(o.load)}
}

func (w work) minus(o work) work {
	return work{w.items - o.items, w.squares - o.squares, w.load.Sub(o.load)}
}

func (w work) times(f float64) work { return work{w.items * f, w.squares * f, w.load.Scale(f)} }

// spread is how much the sizes of the items vary: 0 if they are equal, and 1 if they vary as
// much as exponentially distributed ones, or more.
func (w work) spread() float64 {
	if w.items < 2 {
		return 0
	}
	excess := w.items*w.squares/(w.tokens()*w.tokens()) - 1
	return min(max(excess*(w.items+1)/(w.items-1), 0), 1)
}

func (w work) tokens() float64 { return tokensOf(&w.load, w.items) }

// tokensOf is what fairness is measured in. Each item counts one more than its size, so that
// empty requests are not free.
func tokensOf(load *budget.Load, items float64) float64 { return load.Input + load.Output + items }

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
