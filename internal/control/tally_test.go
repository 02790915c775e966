package control

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestP99IsWithinABucketOfTheExactOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p Period
		millis := rapid.SliceOfN(rapid.IntRange(1, 3_600_000), 1, 400).Draw(t, "latencies")
		for _, ms := range millis {
			p.Add(Request{Model: "m", Latency: time.Duration(ms) * time.Millisecond})
		}
		slices.Sort(millis)
		exact := float64(millis[(99*len(millis)+99)/100-1])
		if got := 1000 * p.Figures().P99Seconds; got < exact-1 || got > exact*growth+1 {
			t.Fatalf("got %v ms, want %v", got, exact)
		}
	})
}
