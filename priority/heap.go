package priority

import "container/heap"

// ranked is a member of a minHeap.
type ranked[E any] interface {
	before(E) bool
	place() *slot
}

// slot is a member's index in its heap plus one, so that zero means absent.
type slot int

func (s *slot) place() *slot { return s }

// minHeap is a heap whose members know their place, so any of them can move or leave.
type minHeap[E ranked[E]] []E

// set puts e in its place in the heap if in is true, and takes it out otherwise.
func (h *minHeap[E]) set(e E, in bool) {
	switch at := int(*e.place()); {
	case in && at > 0:
		heap.Fix(h, at-1)
	case in:
		heap.Push(h, e)
	case at > 0:
		heap.Remove(h, at-1)
	}
}

func (h *minHeap[E]) Len() int           { return len(*h) }
func (h *minHeap[E]) Less(i, j int) bool { return (*h)[i].before((*h)[j]) }

func (h *minHeap[E]) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	*s[i].place(), *s[j].place() = slot(i+1), slot(j+1)
}

func (h *minHeap[E]) Push(x any) {
	e := x.(E)
	*h = append(*h, e)
	*e.place() = slot(len(*h))
}

func (h *minHeap[E]) Pop() any {
	var none E
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = none, (*h)[:last]
	*e.place() = 0
	return e
}
