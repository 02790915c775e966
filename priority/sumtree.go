package priority

import (
	"slices"
	"sort"
)

// key is a place in the order: a virtual time, then a turn that breaks ties.
type key struct {
	tag  float64
	turn int64
}

func (k key) less(o key) bool { return k.tag < o.tag || k.tag == o.tag && k.turn < o.turn }

// summand is a member of a sumTree. Its key is unique, and neither result changes while it is one.
type summand interface {
	order() key
	amount() line
}

const fanout = 32

// sumTree is a B+ tree that adds up the members before any key in O(log n). Nodes are dropped when
// empty rather than merged, since a queue drains from one end. The zero value is empty.
type sumTree[E summand] struct {
	low      key // no member of the previous sibling reaches it
	sum      line
	members  []E // of a leaf
	children []*sumTree[E]
}

func (t *sumTree[E]) empty() bool { return len(t.members)+len(t.children) == 0 }

func (t *sumTree[E]) first() E {
	for len(t.children) > 0 {
		t = t.children[0]
	}
	return t.members[0]
}

// child is the index of the child that k belongs in.
func (t *sumTree[E]) child(k key) int {
	return sort.Search(len(t.children)-1, func(i int) bool { return k.less(t.children[i+1].low) })
}

// rank is the number of a leaf's members before k.
func (t *sumTree[E]) rank(k key) int {
	return sort.Search(len(t.members), func(i int) bool { return !t.members[i].order().less(k) })
}

func (t *sumTree[E]) sumBefore(k key) (sum line) {
	for len(t.children) > 0 {
		i := t.child(k)
		for _, c := range t.children[:i] {
			sum.add(c.sum)
		}
		t = t.children[i]
	}
	for _, e := range t.members[:t.rank(k)] {
		sum.add(e.amount())
	}
	return sum
}

func (t *sumTree[E]) insert(e E) {
	amount := e.amount()
	if right := t.grow(e, e.order(), &amount); right != nil {
		left := *t
		*t = sumTree[E]{sum: left.sum, children: []*sumTree[E]{&left, right}}
		t.sum.add(right.sum)
	}
}

// grow inserts e and returns the new right sibling if t had to split.
func (t *sumTree[E]) grow(e E, k key, amount *line) *sumTree[E] {
	t.sum.add(*amount)
	if len(t.children) == 0 {
		return t.growLeaf(e, k)
	}
	i := t.child(k)
	if split := t.children[i].grow(e, k, amount); split != nil {
		t.children = slices.Insert(t.children, i+1, split)
	}
	if len(t.children) <= fanout {
		return nil
	}
	right := &sumTree[E]{children: cut(&t.children, fanout/2)}
	right.low = right.children[0].low
	for _, c := range right.children {
		right.sum.add(c.sum)
	}
	t.sum.sub(right.sum)
	return right
}

func (t *sumTree[E]) growLeaf(e E, k key) *sumTree[E] {
	i := t.rank(k)
	t.members = slices.Insert(t.members, i, e)
	if len(t.members) < fanout {
		return nil
	}
	// Members mostly arrive in order, and splitting at the new one then leaves full leaves behind.
	right := &sumTree[E]{members: cut(&t.members, max(i, fanout/2))}
	right.low = right.members[0].order()
	for _, m := range right.members {
		right.sum.add(m.amount())
	}
	t.sum.sub(right.sum)
	return right
}

// cut moves the elements from index i on into a slice of their own.
func cut[E any](s *[]E, i int) []E {
	tail := slices.Clone((*s)[i:])
	*s = slices.Delete(*s, i, len(*s))
	return tail
}

func (t *sumTree[E]) remove(e E) {
	amount := e.amount()
	t.shrink(e.order(), &amount)
	for len(t.children) == 1 {
		*t = *t.children[0]
	}
	if t.empty() {
		t.sum = line{} // sheds rounding error
	}
}

func (t *sumTree[E]) shrink(k key, amount *line) {
	t.sum.sub(*amount)
	if len(t.children) == 0 {
		i := t.rank(k)
		t.members = slices.Delete(t.members, i, i+1)
		return
	}
	i := t.child(k)
	if t.children[i].shrink(k, amount); t.children[i].empty() {
		t.children = slices.Delete(t.children, i, i+1)
	}
}
