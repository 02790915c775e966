package spend_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMarks(t *testing.T) {
	nc, ctx, now := weirtest.NewCluster(t, "").Connect(), t.Context(), time.Now()
	open := func() *spend.Log {
		log, err := spend.Open(ctx, nc, 1)
		must(t, err)
		return log
	}
	stream := func() jetstream.StreamState {
		js, _ := jetstream.New(nc)
		s, err := js.Stream(ctx, "WEIR_MARKS")
		must(t, err)
		return s.CachedInfo().State
	}
	// reach covers a round that took 1 from each of some users' meters, and left them at level.
	reach := func(log *spend.Log, users int, level float64) error {
		batch, reply := &budget.Batch{}, budget.Reply{}
		for i := range users {
			batch.Meters = append(batch.Meters, budget.Update{Key: "user:" + strconv.Itoa(i), Cap: 100_000, TTL: time.Hour})
			batch.Takes = append(batch.Takes, budget.Take{Parts: []budget.Part{{Meter: i, Amount: 1}}})
			reply.Levels = append(reply.Levels, level)
		}
		return log.Cover(ctx, now, batch, reply)
	}
	restored := func(at time.Time) float64 {
		batch := &budget.Batch{Meters: []budget.Update{{Key: "user:0"}}}
		open().Prepare(at, batch)
		return batch.Meters[0].Floor
	}

	log := open()
	for level := 1.0; level <= 640; level++ {
		must(t, reach(log, 1, level))
	}
	if writes := stream().Msgs; writes > 10 {
		t.Errorf("640 calls took %d writes", writes)
	}
	if got := restored(now); got < 640 || got > 640+64 {
		t.Errorf("after a crash the level is %v", got)
	}
	must(t, reach(log, 1, 90_000))
	must(t, reach(log, 1, 640))
	if must(t, log.Tidy(ctx, now)); restored(now) != 640+64 {
		t.Errorf("after a burst's refunds the level is %v", restored(now))
	}
	now = now.Add(time.Minute)
	if must(t, log.Tidy(ctx, now)); restored(now) != 640 {
		t.Errorf("once idle the level is %v", restored(now))
	}
	must(t, log.Cover(ctx, now, &budget.Batch{}, budget.Reply{Freed: map[string]float64{"user:0": 40}}))
	if must(t, log.Close(ctx, now)); restored(now) != 600 {
		t.Errorf("after unclaimed holds have ended the level is %v", restored(now))
	}
	if got := restored(now.Add(time.Hour)); got != 0 {
		t.Errorf("after its period the level is %v", got)
	}

	for level := 1000.0; level <= 20_000; level += 1000 {
		must(t, reach(log, 2500, level))
		now = now.Add(time.Second)
		must(t, log.Tidy(ctx, now))
	}
	must(t, log.Close(ctx, now))
	if state := stream(); restored(now) != 20_000 || state.Msgs > 30 {
		t.Errorf("after compaction the level is %v, in %d messages", restored(now), state.Msgs)
	}
	if must(t, reach(open(), 1, 30_000)); reach(log, 1, 25_000) == nil {
		t.Error("an overtaken leader wrote a mark")
	}
}
