package front

import (
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/weir/weir/jobs"
)

// waiters hands results to long polls. One subscription serves them all, which is far cheaper for
// the server than one each.
type waiters struct {
	mu        sync.Mutex
	bySubject map[string][]chan []byte
}

// await gives a channel for a job's result, should it be stored from now on.
func (w *waiters) await(tenant, id string) (result <-chan []byte, leave func()) {
	subject, ch := jobs.ResultSubject(tenant, id), make(chan []byte, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bySubject == nil {
		w.bySubject = map[string][]chan []byte{}
	}
	w.bySubject[subject] = append(w.bySubject[subject], ch)
	return ch, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if rest := slices.DeleteFunc(w.bySubject[subject], func(c chan []byte) bool { return c == ch }); len(rest) > 0 {
			w.bySubject[subject] = rest
		} else {
			delete(w.bySubject, subject)
		}
	}
}

func (w *waiters) deliver(msg *nats.Msg) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ch := range w.bySubject[msg.Subject] {
		ch <- msg.Data
	}
	delete(w.bySubject, msg.Subject)
}
