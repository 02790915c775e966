// Package heap paces the garbage collector for a server.
//
// By default Go lets the heap double between collections. A server that holds little and passes much
// through then collects dozens of times a second, and a leader with a million jobs takes twice the
// memory that it needs. Pace allows 32 to 64 MiB of garbage instead, or a sixth of a large heap.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// least is the heap below which Go reckons as if it had this much.
const least = 4 << 20

// room is the garbage allowed beside a live heap.
func room(live uint64) uint64 { return max(32<<20, min(live/2, 64<<20), live/6) }

func percent(live uint64) int { return int(100 * room(live) / max(live, least)) }

// Pace sets the collector's goal after each collection, until ctx ends. It does nothing if GOGC is set.
func Pace(ctx context.Context) {
	if _, set := os.LookupEnv("GOGC"); set {
		return
	}
	// The runtime counts stacks and globals as it does the heap.
	held := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	collected := make(chan struct{}, 1)
	for {
		metrics.Read(held)
		debug.SetGCPercent(percent(held[0].Value.Uint64() + held[1].Value.Uint64() + held[2].Value.Uint64()))
		runtime.AddCleanup(new(*byte), func(done chan<- struct{}) { done <- struct{}{} }, collected)
		select {
		case <-collected:
		case <-ctx.Done():
			return
		}
	}
}
