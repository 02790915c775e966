package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A slow server answers its clients in waves, which a short window can miss. So a window is stretched,
// up to longestWindow, until it holds leastRounds calls for each client.
const (
	leastRounds   = 5
	longestWindow = 2 * time.Minute
)

// caller is one client of a closed loop.
type caller interface {
	// call makes one request, and reports an answer that is not the right one.
	call() error
	close()
}

// loadResult is what a number of clients got within the measured window.
type loadResult struct {
	perSecond float64
	p50, p99  time.Duration
	cpu       time.Duration // of the watched processes, for each request
	failures  int           // warm-up included
	failure   error         // the first
}

// load is a closed loop: each client sends its next request when it has the answer to its last.
type load struct {
	clients        int
	newCaller      func() caller
	warmUp, window time.Duration
	watched        []*process
}

func (l load) run(ctx context.Context) (loadResult, error) {
	var (
		result    loadResult
		mu        sync.Mutex
		latencies []time.Duration
		measuring atomic.Bool
		ended     atomic.Int64
		clients   sync.WaitGroup
	)
	running, stop := context.WithCancel(ctx)
	defer stop()
	// Every client is answered once before any goes on. A busy event loop may accept only one
	// connection a turn, and would otherwise leave the last clients waiting for minutes.
	var cold sync.WaitGroup
	cold.Add(l.clients)
	for range l.clients {
		clients.Go(func() {
			c, warm := l.newCaller(), sync.OnceFunc(func() { cold.Done(); cold.Wait() })
			defer c.close()
			defer warm()
			var own []time.Duration
			for running.Err() == nil {
				began := time.Now()
				if err := c.call(); err != nil {
					mu.Lock()
					if result.failures++; result.failure == nil {
						result.failure = err
					}
					mu.Unlock()
					_ = pause(running, 10*time.Millisecond) // a dead server must not turn this into a busy loop
				} else if measuring.Load() {
					own = append(own, time.Since(began))
				}
				ended.Add(1)
				warm()
			}
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, own...)
		})
	}
	cold.Wait()
	err := pause(ctx, l.warmUp)
	before, began := footprintOf(l.watched), time.Now()
	measuring.Store(true)
	ended.Store(0)
	err = errors.Join(err, pause(ctx, l.window))
	for err == nil && ended.Load() < int64(leastRounds*l.clients) && time.Since(began) < longestWindow {
		err = pause(ctx, 10*time.Millisecond)
	}
	measuring.Store(false)
	elapsed, after := time.Since(began), footprintOf(l.watched)
	stop()
	clients.Wait()
	if err != nil {
		return result, err
	}
	if len(latencies) == 0 {
		return result, errors.Join(fmt.Errorf("%d clients had no right answer within %v", l.clients, elapsed.Round(time.Second)), result.failure)
	}
	result.perSecond = float64(len(latencies)) / elapsed.Seconds()
	result.p50, result.p99 = percentile(latencies, 0.5), percentile(latencies, 0.99)
	result.cpu = (after.cpu - before.cpu) / time.Duration(len(latencies))
	return result, nil
}
