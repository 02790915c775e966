package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/schedule"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// minPurge is how many jobs make a purge of one shelf cheaper than deleting each.
const minPurge = 8

// shelves mirrors the stored queue, to list its jobs in order and to delete finished ones in bulk.
type shelves struct {
	byTenant   map[string]map[shelfKey]*shelf
	finished   []finished      // still stored, in the order of their results
	blobs      map[string]bool // the large bodies of unfinished jobs
	lastJob    uint64
	seenResult uint64
}

type shelfKey struct {
	tier  priority.Tier
	route string
}

// shelf holds the jobs of one subject by sequence. Ended ones stay until trim.
type shelf struct {
	entries []*schedule.Entry
	gone    int
}

type finished struct {
	entry  *schedule.Entry
	result uint64
	at     time.Time
}

func keyOf(e *schedule.Entry) shelfKey { return shelfKey{e.Spec.Tier, e.Spec.Route} }

func (s *shelves) add(e *schedule.Entry) {
	if s.byTenant == nil {
		s.byTenant, s.blobs = map[string]map[shelfKey]*shelf{}, map[string]bool{}
	}
	if e.Spec.Blob != "" {
		s.blobs[e.Spec.Blob] = true
	}
	own := s.byTenant[e.Spec.Tenant]
	if own == nil {
		own = map[shelfKey]*shelf{}
		s.byTenant[e.Spec.Tenant] = own
	}
	if own[keyOf(e)] == nil {
		own[keyOf(e)] = &shelf{}
	}
	own[keyOf(e)].entries = append(own[keyOf(e)].entries, e)
	s.lastJob = max(s.lastJob, e.Seq)
}

func (s *shelves) finish(now time.Time, e *schedule.Entry, result uint64) {
	s.finished = append(s.finished, finished{e, result, now})
	delete(s.blobs, e.Spec.Blob)
	own := s.byTenant[e.Spec.Tenant]
	sh := own[keyOf(e)]
	if sh.gone++; sh.trim() {
		if delete(own, keyOf(e)); len(own) == 0 {
			delete(s.byTenant, e.Spec.Tenant)
		}
	}
}

// trim leaves an unfinished job first, and reports whether there is none.
func (sh *shelf) trim() bool {
	for len(sh.entries) > 0 && sh.entries[0].Gone() {
		sh.entries[0], sh.entries, sh.gone = nil, sh.entries[1:], sh.gone-1
	}
	if sh.gone > len(sh.entries)/2 {
		sh.entries, sh.gone = slices.DeleteFunc(sh.entries, (*schedule.Entry).Gone), 0
	}
	return len(sh.entries) == 0
}

func (s *shelves) waiting() (n int) {
	for _, own := range s.byTenant {
		for _, sh := range own {
			n += len(sh.entries) - sh.gone
		}
	}
	return n
}

// list gives a tenant's first unfinished jobs after a sequence, of one status or ("") of both.
func (s *shelves) list(tenant string, status jobs.Status, after uint64, limit int) []*schedule.Entry {
	var found []*schedule.Entry
	for _, sh := range s.byTenant[tenant] {
		i, _ := slices.BinarySearchFunc(sh.entries, after+1, func(e *schedule.Entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
		for n := 0; i < len(sh.entries) && n < limit; i++ {
			if e := sh.entries[i]; !e.Gone() && (status == "" || e.Status() == status) {
				found, n = append(found, e), n+1
			}
		}
	}
	slices.SortFunc(found, func(a, b *schedule.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return found[:min(len(found), limit)]
}

// clearance is one sweep's deletions.
type clearance struct {
	before  uint64            // purge the whole queue up to here
	shelves map[string]uint64 // and these shelves further
	singles []uint64          // and these jobs, which are behind unfinished ones
	cleared []*schedule.Entry // all of the above
	swept   uint64            // the results up to which no job is then left
}

// clear picks what to delete. A job behind an unfinished one waits, in the hope of a purge, until it
// has been finished for patience.
func (s *shelves) clear(now time.Time, patience time.Duration) clearance {
	c := clearance{shelves: map[string]uint64{}, swept: s.seenResult}
	if len(s.finished) == 0 {
		return c
	}
	floor := s.lastJob + 1
	for _, own := range s.byTenant {
		for _, sh := range own {
			floor = min(floor, sh.entries[0].Seq)
		}
	}
	front := func(e *schedule.Entry) uint64 {
		if sh := s.byTenant[e.Spec.Tenant][keyOf(e)]; sh != nil {
			return sh.entries[0].Seq
		}
		return s.lastJob + 1
	}
	type tenantShelf struct {
		tenant string
		shelfKey
	}
	purgeable := map[tenantShelf]int{}
	for _, f := range s.finished {
		if e := f.entry; e.Seq >= floor && e.Seq < front(e) {
			purgeable[tenantShelf{e.Spec.Tenant, keyOf(e)}]++
		}
	}
	s.finished = slices.DeleteFunc(s.finished, func(f finished) bool {
		switch e := f.entry; {
		case e.Seq < floor:
			c.before = floor
		case e.Seq < front(e) && purgeable[tenantShelf{e.Spec.Tenant, keyOf(e)}] >= minPurge:
			c.shelves[jobs.Shelf(e.Spec.Tier, e.Spec.Tenant, e.Spec.Route)] = front(e)
		case now.Sub(f.at) >= patience:
			c.singles = append(c.singles, e.Seq)
		default:
			c.swept = min(c.swept, f.result-1)
			return false
		}
		c.cleared = append(c.cleared, f.entry)
		return true
	})
	return c
}
