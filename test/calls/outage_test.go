package calls_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// outage is the size of a test: with -full, a minute's outage under the default settings.
type outage struct {
	length, cooldown, interval time.Duration
	settings                   string
}

func sized() outage {
	if *full {
		return outage{length: time.Minute, cooldown: 30 * time.Second, interval: 20 * time.Millisecond}
	}
	return outage{length: 4 * time.Second, cooldown: 2 * time.Second, interval: 40 * time.Millisecond, settings: "breaker: {cooldown: 2s}\n"}
}

// load starts a request every interval until it is stopped, which waits for them and gives their number.
func load(interval time.Duration, request func(n int)) (stop func() int) {
	var callers sync.WaitGroup
	var stopped atomic.Bool
	n := 0
	callers.Go(func() {
		for tick := time.Tick(interval); !stopped.Load(); <-tick {
			serial := n
			callers.Go(func() { request(serial) })
			n++
		}
	})
	return func() int {
		stopped.Store(true)
		callers.Wait()
		return n
	}
}

func TestOutageOfTheFirstModel(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{1, 4} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			t.Parallel()
			size := sized()
			provider := weirtest.NewProvider(t, sim.Config{Record: 1 << 20, Latency: sim.Latency{Base: 100 * time.Millisecond}})
			cluster := weirtest.NewFleet(t, routeConfig(provider, "", "", "")+size.settings)
			weir := cluster.Dispatcher()
			for range workers {
				cluster.Worker()
			}
			breakers := weir.WatchBreakers()
			var inFlight atomic.Int64
			stop := load(size.interval, func(n int) {
				inFlight.Add(1)
				defer inFlight.Add(-1)
				if r := call(weir, hello(fmt.Sprintf(`"stream":%t`, n%2 == 0))); r.Status != http.StatusOK || strings.Contains(r.Body, `"error"`) {
					t.Errorf("a caller saw %d %s", r.Status, r.Body)
				}
			})
			first := func() sim.Counts { return provider.Stats().ByModel["first"] }
			weirtest.Eventually(t, "the load is steady", func() bool { return first().Successes > 30 })

			began := time.Now()
			provider.Inject(sim.Fault{Kind: sim.Overloaded, Model: "first"})
			weirtest.Eventually(t, "the breaker opens", breakers.Saw("model first open"))
			underWay := int(inFlight.Load())
			time.Sleep(size.length - time.Since(began))
			provider.ClearFaults()
			recovered, before := time.Now(), first().Successes
			weirtest.Eventually(t, "traffic is back", func() bool { return first().Successes > before+10 })
			offered := stop()

			calls := slices.DeleteFunc(provider.Requests(), func(r sim.Request) bool { return r.Model != "first" || r.Time.Before(recovered) })
			dead, probes, back := provider.Stats().ByStatus[http.StatusServiceUnavailable], int(recovered.Sub(began)/size.cooldown), calls[0].Time.Sub(recovered)
			t.Logf("%d calls offered, %d to the dead model; after its recovery, the first came in %s and the tenth in %s", offered, dead, back, calls[9].Time.Sub(recovered))
			if dead > underWay+5+probes {
				t.Errorf("the dead model got %d calls, with %d in flight and %d cooldowns", dead, underWay, probes)
			}
			if *full && back > size.cooldown+size.interval {
				t.Errorf("traffic was back after %s", back)
			}
		})
	}
}

func TestRetriesAddATenthAtMost(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]sim.FaultKind{"server errors": sim.ServerError, "overload": sim.Overloaded, "429": sim.RateLimit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			size := sized()
			provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{{Kind: kind, Hint: sim.HintNone}}})
			weir := weirtest.Serve(t, routeConfig(provider, "", "", "")+size.settings)
			stop := load(size.interval, func(int) { call(weir, hello(), "Weir-Max-Wait", "3") })
			time.Sleep(size.length)
			offered := stop()
			for model, seen := range provider.Stats().ByModel {
				t.Logf("%s saw %d calls for %d offered", model, seen.Calls, offered)
				if seen.Calls > offered*11/10 {
					t.Errorf("%s saw %d calls for %d offered", model, seen.Calls, offered)
				}
			}
		})
	}
}

func TestRetryBudgetHoldsWithNoBreakerOpen(t *testing.T) {
	t.Parallel()
	const offered, callers = 400, 8
	provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{{Kind: sim.ServerError}}})
	weir := weirtest.Serve(t, routeConfig(provider, "", "", "")+quickRetries+"breaker: {failures: 100000}")
	began := time.Now()
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			for range offered / callers {
				if r := call(weir, hello()); r.Status != http.StatusInternalServerError {
					t.Errorf("got %d %s", r.Status, r.Body)
				}
			}
		})
	}
	all.Wait()
	most := offered*11/10 + 10*int(time.Since(began)/(9*time.Second)) // the floor is ten retries in ten seconds
	for model, seen := range provider.Stats().ByModel {
		t.Logf("%s saw %d calls for %d offered", model, seen.Calls, offered)
		if seen.Calls > most || seen.Calls < offered {
			t.Errorf("%s saw %d calls for %d offered", model, seen.Calls, offered)
		}
	}
}
