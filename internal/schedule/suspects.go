package schedule

// A job that kills its worker takes all the others there with it, and they would follow it to the next
// worker and to the same end. So jobs that are near maxLost are parted, in two steps: were they run one to
// a worker at once, a worker's thousand jobs would take hours.

// company is how many jobs that have lost as many workers may share one, or 0 for any number.
func company(lost int) int {
	switch lost {
	case maxLost - 1:
		return 1
	case maxLost - 2:
		return 16
	}
	return 0
}

// suspected reports whether the entry may be what kills workers.
func (e *Entry) suspected() bool { return e.past != nil && company(e.past.lost) > 0 }

// quarantine gives a worker for a suspected entry, or nil while none will do.
func (s *Scheduler) quarantine(e *Entry) *worker {
	var best *worker
	for _, w := range s.workers {
		if w.enrolled && len(w.attempts) < w.slots && (best == nil || w.id < best.id) && w.hasRoomFor(e.past.lost) {
			best = w
		}
	}
	return best
}

// hasRoomFor keeps a job on its last chance apart from every other suspect.
func (w *worker) hasRoomFor(lost int) bool {
	room, suspects := company(lost), 0
	for a := range w.attempts {
		if a.entry.suspected() {
			room, suspects = min(room, company(a.entry.past.lost)), suspects+1
		}
	}
	return suspects < room
}
