package schedule

// deadlines is a heap of the queued entries, soonest first.
type deadlines []*Entry

func (d deadlines) Len() int           { return len(d) }
func (d deadlines) Less(i, j int) bool { return d[i].Spec.Deadline < d[j].Spec.Deadline }

func (d deadlines) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].slot, d[j].slot = int32(i), int32(j)
}

func (d *deadlines) Push(x any) {
	e := x.(*Entry)
	e.slot, *d = int32(len(*d)), append(*d, e)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	e := (*d)[last]
	(*d)[last], *d = nil, (*d)[:last]
	return e
}
