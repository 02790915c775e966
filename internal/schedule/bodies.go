package schedule

// bodyRoom bounds the jobs' bodies that the leader keeps in memory.
const bodyRoom = 32 << 20

// bodies are kept to go out with their tickets, which spares the worker a read.
type bodies struct {
	of    map[*Entry][]byte
	bytes int
}

func newBodies() bodies { return bodies{of: map[*Entry][]byte{}} }

// offer keeps a body if there is room.
func (b *bodies) offer(e *Entry, body []byte) {
	if body != nil && b.bytes+len(body) <= bodyRoom {
		b.of[e], b.bytes = body, b.bytes+len(body)
	}
}

func (b *bodies) drop(e *Entry) {
	b.bytes -= len(b.of[e])
	delete(b.of, e)
}
