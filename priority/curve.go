package priority

import "time"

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
		a.draw()
		for i := range a.marks {
			l.curve.insert(&a.marks[i])
		}
	}
	clear(l.changed)
	l.changed = l.changed[:0]
}

// draw models the backlog as items of its mean size: a step for the first, which starts at the
// account's key, and a ramp through the middle of the steps of the rest.
func (a *account[T]) draw() {
	a.marks, a.changed = a.marks[:0], false
	if a.active == 0 {
		return
	}
	item := a.backlog.times(1 / a.backlog.items)
	a.marks = append(a.marks, mark{a.key, line{base: item}})
	if a.backlog.items == 1 {
		return
	}
	step := item.tokens() / a.weight
	slope := item.times(1 / step)
	from, to := a.tag+step/2, a.tag+step*(a.backlog.items-0.5)
	// Offsets keep the three keys distinct even if a vast tag swallows the step.
	a.marks = append(a.marks,
		mark{key{from, a.turn + newcomer/4}, line{slope.times(-from), slope}},
		mark{key{to, a.turn + newcomer/2}, line{slope.times(to), slope.times(-1)}})
}

// startedBefore is the work of children other than own, which may be nil, that starts before k.
func (l *level[T]) startedBefore(k key, own *account[T]) work {
	if l.alone(own) {
		return work{}
	}
	l.redraw()
	sum := l.curve.sumBefore(k)
	if own != nil {
		for _, m := range own.marks {
			if m.less(k) {
				sum.sub(m.line)
			}
		}
	}
	if w := sum.at(k.tag); w.items > 1e-6 {
		return w
	}
	return work{} // only rounding error is left
}

// alone reports whether no child but own is active.
func (l *level[T]) alone(own *account[T]) bool {
	return len(l.active) == 0 || len(l.active) == 1 && l.active[0] == own
}

// lightBacklog is the most items that an account may hold for its arrivals to count as light. Such
// accounts come and go, so their level measures them together.
const lightBacklog = 4

func (a *account[T]) noteArrival(now time.Time, w work) {
	l := a.parent.level
	switch {
	case a.backlog.items > lightBacklog:
		a.inflow.add(now, w, arrivalLife)
	case !l.alone(a):
		l.light.add(now, w, arrivalLife)
		depth := max(0, a.tag-l.door) + a.backlog.tokens()/a.weight
		l.lightDepth += (depth - l.lightDepth) / l.light.sum.items
	}
}

// overtaking is the work a second that will arrive for children other than own and still start
// before tag, which is about wait seconds away.
func (l *level[T]) overtaking(now time.Time, tag float64, own *account[T], wait float64) (rate work) {
	if tag <= l.door {
		return work{}
	}
	const sample = 16
	n := min(len(l.active), sample)
	for i := range n {
		a := l.active[i*len(l.active)/n]
		if room := (tag-a.tag)*a.weight - a.backlog.tokens(); a != own && room > 0 && a.inflow.flowing(now) {
			rate = rate.plus(a.inflow.rate(now, arrivalLife).upTo(room / wait).times(float64(len(l.active)) / float64(n)))
		}
	}
	if l.light.flowing(now) {
		rate = rate.plus(l.light.rate(now, arrivalLife).times(max(0, 1-l.lightDepth/(tag-l.door))))
	}
	return rate
}
