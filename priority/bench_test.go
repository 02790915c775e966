package priority

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// BenchmarkJob is one job's whole stay: push, a wait estimate, admission and correction.
func BenchmarkJob(b *testing.B) {
	for _, c := range []struct{ queued, tenants, users int }{
		{0, 1, 1}, {10_000, 10, 1}, {1_000_000, 1, 1}, {1_000_000, 1000, 1}, {50_000, 1, 50_000}, {1_000_000, 1, 50_000},
	} {
		b.Run(fmt.Sprintf("queued=%d/tenants=%d/users=%d", c.queued, c.tenants, c.users), func(b *testing.B) {
			f := newFixture(1)
			lanes := make([]Lane, c.tenants*c.users)
			for i := range lanes {
				lanes[i] = Lane{Standard, strconv.Itoa(i % c.tenants), strconv.Itoa(i / c.tenants), "x"}
			}
			before := heapInUse()
			for i := range c.queued {
				f.push("", lanes[i%len(lanes)], f.vary(1400))
			}
			held := heapInUse() - before
			it := &item{}
			for b.Loop() {
				f.now = f.now.Add(time.Millisecond)
				f.Push(f.now, it, lanes[f.rng.IntN(len(lanes))], load(f.vary(1400)))
				f.Ahead(f.now, it)
				it = f.take(1)[0]
				f.Correct(it, size(it.Load())*0.9)
			}
			if c.queued > 0 {
				b.ReportMetric(held/float64(c.queued), "B/queued")
			}
		})
	}
}

func heapInUse() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
