package main

import (
	"cmp"
	"errors"
	"sync"
	"time"
)

// slowRound is the time to answer every client once, past which a closed loop would need minutes to settle.
const slowRound = 1500 * time.Millisecond

// wave has every client call once to connect, and then times one more call by all of them at once.
// The server is busy from the first to the last, so their rate is its throughput.
func (l load) wave() (result loadResult, err error) {
	callers := make([]caller, l.clients)
	for i := range callers {
		callers[i] = l.newCaller()
		defer callers[i].close()
	}
	round := func() (answered int) {
		failures := make([]error, l.clients)
		var calls sync.WaitGroup
		for i, c := range callers {
			calls.Go(func() { failures[i] = c.call() })
		}
		calls.Wait()
		a := tally(failures)
		result.failures, result.failure = result.failures+l.clients-a.completed, cmp.Or(result.failure, a.example)
		return a.completed
	}
	round()
	before, began := footprintOf(l.watched), time.Now()
	answered := round()
	if answered == 0 {
		return result, errors.Join(errors.New("no client had a right answer"), result.failure)
	}
	result.perSecond = float64(answered) / time.Since(began).Seconds()
	result.cpu = (footprintOf(l.watched).cpu - before.cpu) / time.Duration(answered)
	return result, nil
}
