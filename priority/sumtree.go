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
type summand[S any] interface {
	order() key
	amount() S
}

// additive is what a sumTree adds up.
type additive[S any] interface {
	plus(S) S
	minus(S) S
}

const fanout = 32

// sumTree is a B+ tree that adds up the members before any key in O(log n). Nodes are dropped when
// empty rather than merged, since a queue drains from one end. The zero value is empty.
type sumTree[E summand[S], S additive[S]] struct {
	low      key // no member of the previous sibling reaches it
	sum      S
	members  []E // of a leaf
	children []*sumTree[E, S]
}

func (t *sumTree[E, S]) empty() bool { return len(t.members)+len(t.children) == 0 }

func (t *sumTree[E, S]) first() E {
	for len(t.children) > 0 {
		t = t.children[0]
	}
	return t.members[0]
}

// each visits the members in order, and reports whether visit let it finish.
func (t *sumTree[E, S]) each(visit func(E) bool) bool {
	for _, c := range t.children {
		if !c.each(visit) {
			return false
		}
	}
	return !slices.ContainsFunc(t.members, func(e E) bool { return !visit(e) })
}

// child is the index of the child that k belongs in.
func (t *sumTree[E, S]) child(k key) int {
	return sort.Search(len(t.children)-1, func(i int) bool { return k.less(t.children[i+1].low) })
}

// rank is the number of a leaf's members before k.
func (t *sumTree[E, S]) rank(k key) int {
	return sort.Search(len(t.members), func(i int) bool { return !t.members[i].order().less(k) })
}

func (t *sumTree[E, S]) sumBefore(k key) (sum S) {
	for len(t.children) > 0 {
		i := t.child(k)
		for _, c := range t.children[:i] {
			sum = sum.plus(c.sum)
		}
		t = t.children[i]
	}
	for _, e := range t.members[:t.rank(k)] {
		sum = sum.plus(e.amount())
	}
	return sum
}

func (t *sumTree[E, S]) insert(e E) {
	amount := e.amount()
	if right := t.grow(e, e.order(), &amount); right != nil {
		left := *t
		*t = sumTree[E, S]{sum: left.sum, children: []*sumTree[E, S]{&left, right}}
		t.sum = t.sum.plus(right.sum)
	}
}

// grow inserts e and returns the new right sibling if t had to split.
func (t *sumTree[E, S]) grow(e E, k key, amount *S) *sumTree[E, S] {
	t.sum = t.sum.plus(*amount)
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
	right := &sumTree[E, S]{children: cut(&t.children, fanout/2)}
	right.low = right.children[0].low
	for _, c := range right.children {
		right.sum = right.sum.plus(c.sum)
	}
	t.sum = t.sum.minus(right.sum)
	return right
}

func (t *sumTree[E, S]) growLeaf(e E, k key) *sumTree[E, S] {
	i := t.rank(k)
	t.members = slices.Insert(t.members, i, e)
	if len(t.members) < fanout {
		return nil
	}
	// Members mostly arrive in order, and splitting at the new one then leaves full leaves behind.
	right := &sumTree[E, S]{members: cut(&t.members, max(i, fanout/2))}
	right.low = right.members[0].order()
	for _, m := range right.members {
		right.sum = right.sum.plus(m.amount())
	}
	t.sum = t.sum.minus(right.sum)
	return right
}

// cut moves the elements from index i on into a slice of their own.
func cut[E any](s *[]E, i int) []E {
	tail := slices.Clone((*s)[i:])
	*s = slices.Delete(*s, i, len(*s))
	return tail
}

func (t *sumTree[E, S]) remove(e E) {
	amount := e.amount()
	t.shrink(e.order(), &amount)
	for len(t.children) == 1 {
		*t = *t.children[0]
	}
	if t.empty() {
		var zero S
		t.sum = zero // sheds rounding error
	}
}

func (t *sumTree[E, S]) shrink(k key, amount *S) {
	t.sum = t.sum.minus(*amount)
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
