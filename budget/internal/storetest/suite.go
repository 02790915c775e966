// Package storetest is the conformance suite that every budget.Store passes.
package storetest

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/budget"
)

// subject is a store with one writer's batches numbered for it.
type subject struct {
	*testing.T
	store    budget.Store
	sequence uint64
}

func (s *subject) apply(b budget.Batch) budget.Reply {
	s.Helper()
	s.sequence++
	b.Epoch, b.Writer, b.Sequence = 1, 1, s.sequence
	if b.HoldTTL == 0 {
		b.HoldTTL = time.Hour
	}
	reply, err := s.store.Apply(s.Context(), &b)
	if err != nil {
		s.Fatal(err)
	}
	return reply
}

func (s *subject) want(reply budget.Reply, refused []int, levels ...float64) {
	s.Helper()
	if !slices.Equal(reply.Levels, levels) || !slices.Equal(reply.Refused, refused) {
		s.Fatalf("levels %v, refused %v; want %v, %v", reply.Levels, reply.Refused, levels, refused)
	}
}

func counters(caps ...float64) []budget.Update {
	var meters []budget.Update
	for i, limit := range caps {
		meters = append(meters, budget.Update{Key: string(rune('a' + i)), Cap: limit, TTL: time.Hour})
	}
	return meters
}

func take(amounts ...float64) (t budget.Take) {
	for i, amount := range amounts {
		t.Parts = append(t.Parts, budget.Part{Meter: i, Amount: amount})
	}
	return t
}

func hold(id string, amount, held float64) budget.Take {
	return budget.Take{Hold: id, Parts: []budget.Part{{Amount: amount, Held: held}}}
}

// Run tests the stores that open makes, each of which must start empty. A
// store keeps its own clock, so the few checks of time sleep, and hold however long they oversleep.
func Run(t *testing.T, open func() budget.Store) {
	for name, test := range map[string]func(*subject){
		"takes are all or none":       allOrNone,
		"updates add, raise and set":  updates,
		"levels drain and expire":     drainAndExpire,
		"a hold ends once":            holdEndsOnce,
		"unclaimed holds end":         inherit,
		"holds expire":                holdsExpire,
		"a resent batch is harmless":  resend,
		"earlier leaders are fenced":  fence,
		"notes are kept":              notes,
		"writers never pass the caps": race,
	} {
		t.Run(name, func(t *testing.T) { test(&subject{T: t, store: open()}) })
	}
	t.Run("agrees with arithmetic", func(t *testing.T) {
		rapid.Check(t, func(r *rapid.T) { arithmetic(r, &subject{T: t, store: open()}) })
	})
}

func inherit(s *subject) {
	s.apply(budget.Batch{Meters: counters(100), Takes: []budget.Take{hold("kept", 10, 9), hold("settled", 20, 16), hold("lost", 30, 25), hold("lost too", 5, 2)}})
	reply := s.apply(budget.Batch{
		Meters: counters(100), Releases: []budget.Release{{Hold: "settled", Parts: []budget.Part{{Amount: 1}}}},
		Inherit: true, Keep: []string{"kept"}, Takes: []budget.Take{hold("new", 70, 60), take(8)},
	})
	if s.want(reply, []int{1}, 10+5+5+3+70); len(reply.Freed) != 1 || reply.Freed["a"] != 27 {
		s.Fatalf("freed %v", reply.Freed)
	}
	s.want(s.apply(budget.Batch{Meters: counters(100), Releases: []budget.Release{{Hold: "kept"}, {Hold: "lost"}, {Hold: "new"}}}), nil, 1+5+5+3+10)
}

func allOrNone(s *subject) {
	first := s.apply(budget.Batch{Meters: counters(10, 1), Takes: []budget.Take{take(4, 0.25), take(7, 0.25), take(1, 1), take(6, 0.75), {}}})
	s.want(first, []int{1, 2}, 10, 1)
	second := s.apply(budget.Batch{Meters: counters(10, 1, 5), Takes: []budget.Take{
		{Parts: []budget.Part{{Meter: 2, Amount: 8}}}, {Parts: []budget.Part{{Meter: 2, Amount: 8}}},
	}})
	s.want(second, []int{1}, 10, 1, 8)
	if !first.Empty || second.Empty {
		s.Fatalf("Empty was %v, then %v", first.Empty, second.Empty)
	}
}

func updates(s *subject) {
	for _, step := range []struct {
		budget.Update
		want float64
	}{
		{budget.Update{Add: 1e15}, 1e15},
		{budget.Update{Add: -2e15}, 0},
		{budget.Update{Add: 1.5e-7}, 1.5e-7},
		{budget.Update{Floor: 7}, 7},
		{budget.Update{Add: 1, Floor: 3}, 8},
		{budget.Update{Floor: 3, Overwrite: true}, 3},
	} {
		step.Key, step.Cap, step.TTL = "a", 1, time.Hour
		s.want(s.apply(budget.Batch{Meters: []budget.Update{step.Update}}), nil, step.want)
	}
}

func drainAndExpire(s *subject) {
	meters := []budget.Update{
		{Key: "fast", Rate: 1e4, Floor: 100, TTL: time.Hour},
		{Key: "slow", Rate: 1, Floor: 1000, TTL: time.Hour},
		{Key: "brief", Floor: 5, TTL: 10 * time.Millisecond},
	}
	start := time.Now()
	s.apply(budget.Batch{Meters: meters})
	time.Sleep(30 * time.Millisecond)
	for i := range meters {
		meters[i].Floor = 0
	}
	levels := s.apply(budget.Batch{Meters: meters}).Levels
	if drained := 1000 - levels[1]; levels[0] != 0 || levels[2] != 0 || drained < 0.025 || drained > time.Since(start).Seconds()+0.005 {
		s.Fatalf("levels %v after %v", levels, time.Since(start))
	}
}

func holdEndsOnce(s *subject) {
	s.want(s.apply(budget.Batch{Meters: counters(100), Takes: []budget.Take{hold("x", 40, 30), hold("y", 40, 30), hold("z", 40, 30)}}), []int{2}, 80)
	more := []budget.Part{{Amount: 2}}
	for range 2 {
		s.want(s.apply(budget.Batch{Meters: counters(100), Releases: []budget.Release{
			{Hold: "x", Parts: more}, {Hold: "y"}, {Hold: "z", Parts: more},
		}}), nil, 22)
	}
}

func holdsExpire(s *subject) {
	s.apply(budget.Batch{Meters: counters(100), Takes: []budget.Take{hold("long", 20, 5)}})
	s.apply(budget.Batch{HoldTTL: 10 * time.Millisecond, Meters: counters(100), Takes: []budget.Take{hold("short", 40, 30)}})
	time.Sleep(30 * time.Millisecond)
	s.apply(budget.Batch{})
	s.want(s.apply(budget.Batch{Meters: counters(100), Releases: []budget.Release{{Hold: "short"}}}), nil, 30)
}

func resend(s *subject) {
	batch := budget.Batch{Meters: counters(10), Takes: []budget.Take{take(6), take(6)}}
	batch.Meters[0].Add = 1
	s.want(s.apply(batch), []int{1}, 7)
	s.sequence--
	again := s.apply(batch)
	s.want(again, []int{1}, 7)
	if !again.Empty {
		s.Fatal("the second reply differs from the first")
	}
	s.want(s.apply(budget.Batch{Meters: counters(10)}), nil, 7)
}

func fence(s *subject) {
	const epoch = math.MaxUint64 - 1 // too large for a double to tell from its neighbours
	for _, step := range []struct {
		epoch, writer, sequence uint64
		want                    error
	}{
		{9, 1, 1, nil}, {10, 2, 5, nil}, {9, 1, 2, budget.ErrFenced}, {10, 2, 4, budget.ErrFenced},
		{epoch, 3, 1, nil}, {epoch - 1, 4, 1, budget.ErrFenced}, {epoch, 5, 1, nil},
	} {
		batch := budget.Batch{Epoch: step.epoch, Writer: step.writer, Sequence: step.sequence, Meters: counters(10), Takes: []budget.Take{take(1)}}
		reply, err := s.store.Apply(s.Context(), &batch)
		if !errors.Is(err, step.want) {
			s.Fatalf("%+v: %v", step, err)
		}
		if step.writer == 5 {
			s.want(reply, nil, 4)
		}
	}
}

func notes(s *subject) {
	value := []byte("\x00\xff text")
	s.apply(budget.Batch{Notes: []budget.Note{{Key: "a", Value: value}}})
	reply := s.apply(budget.Batch{Meters: counters(1), Notes: []budget.Note{{Key: "b"}, {Key: "a"}}})
	if len(reply.Notes[0]) != 0 || !slices.Equal(reply.Notes[1], value) {
		s.Fatalf("notes %q", reply.Notes)
	}
}

func race(s *subject) {
	var granted atomic.Int64
	var writers sync.WaitGroup
	for writer := range uint64(8) {
		writers.Go(func() {
			for sequence := range uint64(20) {
				reply, err := s.store.Apply(s.Context(), &budget.Batch{Writer: writer, Sequence: sequence, Meters: counters(100), Takes: []budget.Take{take(1)}})
				if err != nil {
					s.Error(err)
				}
				granted.Add(int64(1 - len(reply.Refused)))
			}
		})
	}
	writers.Wait()
	if granted.Load() != 100 {
		s.Fatalf("granted %d of 100", granted.Load())
	}
}

func arithmetic(r *rapid.T, s *subject) {
	const limit = 50
	levels := make([]float64, 3)
	for range rapid.IntRange(1, 4).Draw(r, "batches") {
		batch := budget.Batch{Meters: counters(limit, limit, limit)}
		for i := range levels {
			batch.Meters[i].Add = float64(rapid.IntRange(-40, 10).Draw(r, "add"))
			levels[i] = max(0, levels[i]+batch.Meters[i].Add)
		}
		var refused []int
		for i := range rapid.IntRange(0, 6).Draw(r, "takes") {
			meter, amount := rapid.IntRange(0, 1).Draw(r, "meter"), float64(rapid.IntRange(0, 30).Draw(r, "amount"))
			batch.Takes = append(batch.Takes, budget.Take{Parts: []budget.Part{{Meter: meter, Amount: amount}, {Meter: 2, Amount: 9}}})
			if levels[meter]+amount > limit || levels[2]+9 > limit {
				refused = append(refused, i)
			} else {
				levels[meter] += amount
				levels[2] += 9
			}
		}
		if reply := s.apply(batch); !slices.Equal(reply.Levels, levels) || !slices.Equal(reply.Refused, refused) {
			r.Fatalf("got %+v; want levels %v, refused %v", reply, levels, refused)
		}
	}
}
