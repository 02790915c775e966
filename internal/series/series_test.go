package series_test

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/series"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func frame(now time.Time, accounts int, left, throttled int64) *status.Frame {
	f := &status.Frame{At: now.Unix(), Accounts: map[string]status.AccountPoint{}}
	f.Tiers[0].Waiting = 1000 - left
	for i := range accounts {
		f.Accounts[strconv.Itoa(i)] = status.AccountPoint{
			Calls: 1, Throttled: throttled, Binding: budget.TPM,
			Meters: []status.MeterPoint{{Meter: budget.TPM, Limit: 1000, Remaining: left, Reported: &left}},
		}
	}
	return f
}

func last(now time.Time, d time.Duration, points int) status.Span {
	return status.Span{From: jobs.At(now.Add(-d)), To: jobs.At(now), Points: points}
}

func TestThinningLosesNoDipAndNo429(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h series.History
		start := time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "start"), 0)
		now, lowest, throttled := start, int64(1000), int64(0)
		for range rapid.IntRange(1, 200).Draw(t, "samples") {
			now = now.Add(time.Duration(rapid.SampledFrom([]int{0, 1, 1, 1, 7, 300}).Draw(t, "gap")) * time.Second)
			left, refused := rapid.Int64Range(0, 1000).Draw(t, "left"), rapid.Int64Range(0, 2).Draw(t, "429s")
			h.Add(now, frame(now, 1, left, refused))
			lowest, throttled = min(lowest, left), throttled+refused
		}
		points := rapid.IntRange(2, 400).Draw(t, "points")
		got := h.Read(now, last(now, now.Sub(start)+time.Second, points))
		low, refused, deepest := int64(1000), int64(0), int64(0)
		for i, p := range got.Accounts[0].Points {
			low, refused, deepest = min(low, *p.Meters[0].Reported), refused+p.Throttled, max(deepest, got.Tiers[0].Points[i].Waiting)
		}
		if n := len(got.Accounts[0].Points); low != lowest || refused != throttled || deepest != 1000-lowest || n > points {
			t.Fatalf("%d points have a low of %d, a depth of %d and %d 429s; want at most %d, %d and %d", n, low, deepest, refused, points, lowest, throttled)
		}
	})
}

func TestTheArchiveIsBoundedSilentWhenIdleAndGivesAllBack(t *testing.T) {
	nc := weirtest.NewCluster(t, "").Connect()
	open := func() (*series.History, *series.Archive, map[string]status.Tally) {
		h := &series.History{}
		archive, tallies, err := series.Open(t.Context(), nc, 1, h)
		if err != nil {
			t.Fatal(err)
		}
		return h, archive, tallies
	}
	stored := func() jetstream.StreamState {
		js, _ := jetstream.New(nc)
		stream, err := js.Stream(t.Context(), "KV_WEIR_SERIES")
		if err != nil {
			t.Fatal(err)
		}
		return stream.CachedInfo().State
	}
	h, archive, _ := open()
	now := time.Unix(1.8e9, 0)
	advance := func(d time.Duration, busy bool) {
		var f *status.Frame
		if now = now.Add(d); busy {
			f = frame(now, 2, now.Unix()%1000, 1)
		}
		if h.Add(now, f); archive.Save(t.Context()) != nil {
			t.Fatal("not saved")
		}
	}
	for range 26 * 60 {
		advance(time.Minute, true)
	}
	for range 45 {
		advance(time.Second, true)
	}
	if n := stored().Msgs; n > 1443+97 {
		t.Errorf("26 hours left %d records", n)
	}
	tallies := map[string]status.Tally{}
	for i := range 2500 {
		tallies[strconv.Itoa(i)] = status.Tally{Day: int64(i), Month: status.Spend{CostUSD: 0.5}}
	}
	if err := archive.SaveTallies(t.Context(), tallies); err != nil {
		t.Fatal(err)
	}

	before := h
	h, archive, inherited := open()
	for _, span := range []status.Span{last(now, 24*time.Hour, 2000), last(now, 15*time.Minute, 2000)} {
		if got := h.Read(now, span); len(got.Accounts) != 2 || !reflect.DeepEqual(got, before.Read(now, span)) {
			t.Errorf("steps of %d s differ after a restart", got.StepSeconds)
		}
	}
	if !reflect.DeepEqual(inherited, tallies) {
		t.Errorf("%d tallies came back, or other ones", len(inherited))
	}
	written := stored().LastSeq
	for range 100 {
		advance(series.SaveEvery, false)
	}
	if n := stored().LastSeq - written; n != 1 {
		t.Errorf("idling made %d writes; want one, for the minute that the last leader began", n)
	}
}

func BenchmarkReadADayOfTwentyAccounts(b *testing.B) {
	var h series.History
	now := time.Unix(1.8e9, 0)
	for range 24 * 60 * 6 {
		now = now.Add(10 * time.Second)
		h.Add(now, frame(now, 20, 5, 0))
	}
	for b.Loop() {
		h.Read(now, last(now, 24*time.Hour, 300))
	}
}
