package abuse

import (
	"net/netip"
	"slices"
	"testing"
	"time"
)

// minute is what one caller does in a minute.
type minute struct {
	requests, refused int
	tokens            int64 // of each request
}

func TestDetector(t *testing.T) {
	usual, flood, idle := minute{20, 0, 500}, minute{1000, 0, 10}, minute{}
	times := func(n int, m minute) []minute { return slices.Repeat([]minute{m}, n) }
	for name, c := range map[string]struct {
		minutes []minute
		want    []Signal
	}{
		"steady":                      {times(200, flood), nil},
		"a first large batch":         {times(30, minute{20_000, 0, 2000}), nil},
		"a large batch after a while": {slices.Concat(times(20, usual), times(2, minute{50_000, 0, 2000}), times(5, usual)), nil},
		"a batch each night":          {slices.Repeat(slices.Concat(times(8, flood), times(1432, idle)), 5), nil},
		"a small caller grows":        {slices.Concat(times(20, minute{1, 0, 100}), times(20, minute{100, 0, 100})), nil},
		"a rate far above its own":    {slices.Concat(times(20, usual), times(8, flood)), []Signal{Rate}},
		"requests far larger":         {slices.Concat(times(20, usual), times(3, minute{20, 0, 50_000})), []Signal{Tokens}},
		"hammering at a limit":        {times(3, minute{300, 295, 10}), []Signal{Refusals}},
		"one burst over a limit":      {slices.Concat(times(1, minute{5000, 4900, 10}), times(5, usual)), nil},
		"bursts with gaps between":    {slices.Concat(times(20, usual), slices.Repeat([]minute{flood, idle}, 9)), nil},
		"a lasting change is learned": {slices.Concat(times(20, usual), times(120, flood)), []Signal{Rate}},
	} {
		d, now := NewDetector[string](10, 48*time.Hour), time.Unix(0, 0)
		var got []Signal
		for _, m := range c.minutes {
			for i := range m.requests {
				if flag, raised := d.Arrive(now, "it", m.tokens, i < m.refused); raised {
					got = append(got, flag.Signal)
				}
			}
			if _, raised := d.Arrive(now, "bystander", 500, false); raised {
				t.Errorf("%s: a bystander was flagged", name)
			}
			now = now.Add(time.Minute)
			d.Forget(now)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: flagged for %v, want %v", name, got, c.want)
		}
	}
}

func TestFailuresCountInARow(t *testing.T) {
	d, now := NewDetector[int](10, time.Hour), time.Unix(0, 0)
	flags := func(failures int) (n int) {
		for range failures {
			if _, raised := d.End(now, 1, true); raised {
				n++
			}
		}
		d.End(now, 1, false)
		return n
	}
	got := []int{flags(49), flags(49), flags(500), flags(50)}
	d.Rearm(1)
	if got = append(got, flags(50)); !slices.Equal(got, []int{0, 0, 1, 0, 1}) {
		t.Errorf("flags = %v", got)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	d, now := NewDetector[int](100, time.Hour), time.Unix(0, 0)
	for who := range 10_000 {
		d.Arrive(now, who, 1, false)
	}
	if d.Forget(now); d.callers.Len() != 100 {
		t.Errorf("%d callers are remembered", d.callers.Len())
	}
	if d.Forget(now.Add(2 * time.Hour)); d.callers.Len() != 0 {
		t.Errorf("%d idle callers are remembered", d.callers.Len())
	}
}

func TestGuesses(t *testing.T) {
	g, now := NewGuesses(), time.Unix(1e9, 0)
	var delays []time.Duration
	for i := range 100 {
		delays = append(delays, g.Wrong(now, netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 15: byte(i)})))
	}
	if delays[9] != 0 || delays[10] != firstDelay || delays[99] != maxDelay {
		t.Errorf("delays = %v", delays)
	}
	same, other := netip.MustParseAddr("2001:db8::ffff"), netip.MustParseAddr("2001:db8:1::")
	if !g.Slowed(now, same) || g.Slowed(now, other) || g.Slowed(now.Add(2*time.Minute), same) {
		t.Error("only the same network should be slowed, and only for a while")
	}
}

func BenchmarkArrive(b *testing.B) {
	d, now := NewDetector[int](100_000, time.Hour), time.Now()
	for i := 0; b.Loop(); i++ {
		d.Arrive(now, i%50_000, 500, false)
	}
}
