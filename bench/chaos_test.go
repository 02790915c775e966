package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv"
)

func TestShortChaosRun(t *testing.T) {
	testenv.Redis(t) // only to learn that there is one
	t.Setenv("TMPDIR", t.TempDir())
	o, err := parseOptions(strings.Fields("chaos -jobs 1000 -faults 6"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), o, t.Output(), t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestBlowsFollowTheSeedAndMissNoKind(t *testing.T) {
	kinds := new(deployment).faultKinds()
	plan := func(seed uint64) (blows []string, seen map[string]int) {
		seen = map[string]int{}
		for _, b := range planBlows(rand.New(rand.NewPCG(seed, 0)), kinds, 2*len(kinds)) {
			blows = append(blows, fmt.Sprint(b.name, b.victim, b.at, b.lasting, b.pick))
			seen[b.name+b.victim]++
		}
		return blows, seen
	}
	first, seen := plan(1)
	again, _ := plan(1)
	if other, _ := plan(2); !reflect.DeepEqual(first, again) || reflect.DeepEqual(first, other) {
		t.Error("the plan is not the seed's alone")
	}
	for _, kind := range kinds {
		if n := seen[kind.name+kind.victim]; n != 2 {
			t.Errorf("%s of a %s comes %d times in two rounds", kind.name, kind.victim, n)
		}
	}
}

func TestInFlightAt(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	calls := []sim.Request{
		{Tag: "ended before", Time: at(1)}, {Tag: "run again for no reason", Time: at(1)}, {Tag: "lost", Time: at(4)}, {Tag: "spans both", Time: at(4)},
		{Tag: "run again for no reason", Time: at(7)}, {Tag: "lost", Time: at(8)}, {Tag: "began after", Time: at(11)},
	}
	stored := map[string]time.Time{"ended before": at(2), "run again for no reason": at(2), "lost": at(9), "spans both": at(20), "began after": at(12)}
	if n := inFlightAt([]time.Time{at(5), at(10)}, calls, stored); n != 2 {
		t.Errorf("%d calls were in flight, want the first of lost, and spans both", n)
	}
}
