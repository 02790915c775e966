package priority

// line is a number of items and of tokens that grow with virtual time. It holds no Load, parts of
// which are too coarse to be multiplied by a virtual time and subtracted again.
type line struct{ items, tokens, itemSlope, tokenSlope float64 }

func (l line) plus(o line) line {
	return line{l.items + o.items, l.tokens + o.tokens, l.itemSlope + o.itemSlope, l.tokenSlope + o.tokenSlope}
}

func (l line) minus(o line) line {
	return line{l.items - o.items, l.tokens - o.tokens, l.itemSlope - o.itemSlope, l.tokenSlope - o.tokenSlope}
}

func (l line) at(tag float64) (items, tokens float64) {
	return l.items + l.itemSlope*tag, l.tokens + l.tokenSlope*tag
}

// mark is a corner of the curve of work started against virtual time: past its key, its line counts.
type mark struct {
	key
	line
}

func (m *mark) order() key   { return m.key }
func (m *mark) amount() line { return m.line }

// maxChanged bounds the updates that one query may have to catch up on.
const maxChanged = 128

// touch notes that a's marks are out of date. They are entered lazily, so that a busy account costs
// one update a query and an account that comes and goes between queries costs none.
func (l *level[T]) touch(a *account[T]) {
	if a.changed {
		return
	}
	if len(l.changed) == maxChanged {
		l.redraw()
	}
	a.changed = true
	l.changed = append(l.changed, a)
}

func (l *level[T]) redraw() {
	for _, a := range l.changed {
		for i := range a.marks {
			l.curve.remove(&a.marks[i])
		}
		a.marks, a.changed = a.draw(a.marks[:0]), false
		for i := range a.marks {
			l.curve.insert(&a.marks[i])
		}
	}
	clear(l.changed)
	l.changed = l.changed[:0]
}

// draw models the backlog as a step for the first item, which starts at the account's key, and a
// ramp for the rest. Items of one size start at even steps, and the ramp runs through their middles.
// Of items with exponential sizes, the second may start at once, and a ramp n²/(n+1) steps long has
// the same area as the work expected to have started. Other backlogs lie between the two.
func (a *account[T]) draw(marks []mark) []mark {
	if a.active == 0 || a.roused {
		return marks
	}
	n := a.backlog.items
	size := a.backlog.tokens() / n
	marks = append(marks, mark{a.key, line{items: 1, tokens: size}})
	if n == 1 {
		return marks
	}
	// A few items say little of their spread, so those lean on the level's.
	own := (n - 2) / (n + 6)
	spread := own*a.backlog.spread() + (1-own)*a.parent.backlog.spread()
	step := size / a.weight
	begin, end := step*(1-spread)/2, step*((1-spread)*(n-0.5)+spread*n*n/(n+1))
	slope := (n - 1) / (end - begin)
	bend := func(tag, slope float64, turn int64) mark {
		return mark{key{tag, turn}, line{-slope * tag, -slope * size * tag, slope, slope * size}}
	}
	// The offsets keep the three keys distinct where their tags are equal.
	return append(marks, bend(a.tag+begin, slope, a.turn+newcomer/4), bend(a.tag+end, -slope, a.turn+newcomer/2))
}

func sumBefore(marks []mark, k key) (sum line) {
	for _, m := range marks {
		if m.less(k) {
			sum = sum.plus(m.line)
		}
	}
	return sum
}

// fewChildren is the most that are added up one by one, each with its own mix of input, output and
// requests. More go through the curve, and are taken to have the mix of their joint backlog.
const fewChildren = 32

// startedBefore is the work of a's children other than own, which may be nil, that starts before k.
func (a *account[T]) startedBefore(k key, own *account[T]) (started work) {
	l := a.level
	if len(l.active) <= fewChildren {
		var marks [3]mark
		for _, child := range l.active {
			if child != own {
				_, tokens := sumBefore(child.draw(marks[:0]), k).at(k.tag)
				started = started.plus(child.backlog.upTo(tokens))
			}
		}
		return started
	}
	l.redraw()
	sum, others := l.curve.sumBefore(k), a.backlog
	if own != nil && own.active > 0 {
		sum, others = sum.minus(sumBefore(own.marks, k)), others.minus(own.backlog)
	}
	// One item is the least that can have started; anything less is rounding error.
	if items, tokens := sum.at(k.tag); items > 0.5 {
		started = others.upTo(tokens)
		started.items = min(items, others.items)
	}
	return started
}

// alone reports whether no child but own is active.
func (l *level[T]) alone(own *account[T]) bool {
	return len(l.active) == 0 || len(l.active) == 1 && l.active[0] == own
}
