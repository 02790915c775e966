package schedule

// name identifies an entry. Live calls have names of their own, so that no job can be mistaken for one.
type name struct {
	tenant, id string
	live       bool
}

func (e *Entry) name() name { return name{e.Spec.Tenant, e.Spec.ID, e.caller != nil} }

// index finds entries by name. It has a map a tenant, which takes half the room of one keyed by whole names.
type index [2]map[string]map[string]*Entry

func newIndex() index { return index{{}, {}} }

func (x index) find(n name) *Entry { return x[kindOf(n.live)][n.tenant][n.id] }

func (x index) add(e *Entry) {
	own := x[e.kind()][e.Spec.Tenant]
	if own == nil {
		own = map[string]*Entry{}
		x[e.kind()][e.Spec.Tenant] = own
	}
	own[e.Spec.ID] = e
}

func (x index) remove(e *Entry) {
	own := x[e.kind()][e.Spec.Tenant]
	if delete(own, e.Spec.ID); len(own) == 0 {
		delete(x[e.kind()], e.Spec.Tenant)
	}
}
