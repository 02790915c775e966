// Simulation runs Weir's scheduler, ledger and breakers on a fake clock, among modelled workers, networks,
// stores and providers that fail as a seed decides, and checks the design's invariants as it goes.
// docs/simulation.md is its manual.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// options are all that a run depends on.
type options struct {
	seed     uint64
	trace    string
	rate     float64
	duration time.Duration // 0: one pass of the trace
	workers  int
	faults   time.Duration // the mean time between them; 0 for none

	log io.Writer // takes every event, if set
}

func parseOptions(args []string, stderr io.Writer) (o options, err error) {
	f := flag.NewFlagSet("simulation", flag.ContinueOnError)
	f.SetOutput(stderr)
	f.Uint64Var(&o.seed, "seed", 1, "decides the quotas, the traffic's owners and every fault")
	f.StringVar(&o.trace, "trace", "", "replay `FILE`, a CSV with TIMESTAMP, ContextTokens and GeneratedTokens (default: a seeded hour)")
	f.Float64Var(&o.rate, "rate", 1, "jobs for each row of the trace; quotas and slots grow with it")
	f.DurationVar(&o.duration, "duration", 0, "how long jobs arrive; the trace repeats (default: one pass)")
	f.IntVar(&o.workers, "workers", 4, "size of the fleet")
	f.DurationVar(&o.faults, "faults", 30*time.Second, "mean time between faults; 0 for none")
	verbose := f.Bool("v", false, "print every event to standard error")
	if err := f.Parse(args); err != nil {
		return o, err
	}
	if *verbose {
		o.log = stderr
	}
	switch {
	case f.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; a trace is given with -trace", f.Arg(0))
	case !(o.rate >= 0.01 && o.rate <= 1000):
		return o, errors.New("-rate must be from 0.01 to 1000")
	case o.workers < 1 || o.workers > 10_000:
		return o, errors.New("-workers must be from 1 to 10000")
	case o.duration < 0:
		return o, errors.New("-duration may not be negative")
	case o.faults != 0 && o.faults < time.Second:
		return o, errors.New("-faults must be 0, or 1s or more")
	}
	return o, nil
}

// command is what a shell must be given to repeat the run.
func (o options) command() string {
	command := fmt.Sprintf("go run ./test/simulation -seed %d -rate %g -duration %s -workers %d -faults %s", o.seed, o.rate, o.duration, o.workers, o.faults)
	if o.trace != "" {
		command += " -trace '" + strings.ReplaceAll(o.trace, "'", `'\''`) + "'"
	}
	return command
}

// simulate plays a scenario until its last job has ended, or an invariant breaks.
func simulate(t *testing.T, s *scenario, tampered seams) (o outcome) {
	synctest.Test(t, func(t *testing.T) { o = newWorld(t.Context(), s, tampered).run() })
	return o
}

func main() {
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	var s *scenario
	if err == nil {
		s, err = newScenario(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "simulation:", err)
		os.Exit(2)
	}
	// One goroutine does all the work, on a heap that is small and turns over fast.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(500)
	// gobreaker and the memory store read the clock themselves, and only a test can be given a fake one.
	os.Args = os.Args[:1]
	testing.Main(nil, []testing.InternalTest{{Name: "Simulation", F: func(t *testing.T) {
		began := time.Now()
		result := simulate(t, s, seams{})
		fmt.Printf("%sreal time   %s\n", &result, time.Since(began).Round(100*time.Millisecond))
		if result.broken != nil {
			fmt.Printf("\n%v\n", result.broken)
			t.Fail()
		}
	}}}, nil, nil)
}
