package calls_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func stall(d time.Duration) sim.Fault { return sim.Fault{Kind: sim.Stall, Calls: 1, Delay: d} }

func textOf(events []weirtest.Event) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(gjson.Get(event.Data, "choices.0.delta.content").Str)
	}
	return text.String()
}

func TestMegabytesPassThroughAFollower(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Record: 1, ChunkTokens: 4096})
	cluster := weirtest.NewFleet(t, provider.Config(""))
	cluster.Dispatcher()
	cluster.Worker()
	follower := cluster.Dispatcher()
	prompt := "[out:800000]" + strings.Repeat("Wasser fließt. ", 300_000)
	whole := call(follower, weirtest.Chat("chat", prompt))
	wantModel(t, whole, "chat")
	if sent := gjson.Get(provider.Requests()[0].Body, "messages.0.content").Str; sent != prompt {
		t.Errorf("the provider got %d bytes of %d", len(sent), len(prompt))
	}
	stream := call(follower, weirtest.Chat("chat", prompt, streamed))
	if text, pieces := whole.Get("choices.0.message.content").Str, textOf(stream.Events()); len(text) < 3e6 || pieces != text || !strings.HasSuffix(stream.Body, done) {
		t.Errorf("got %d bytes whole and %d streamed", len(text), len(pieces))
	}
}

func TestCallsOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{stall(7 * time.Second), stall(7 * time.Second)}})
	cluster := weirtest.NewFleet(t, provider.Config("")+"worker: {concurrency: 2}")
	leader, _, follower := cluster.Dispatcher(), cluster.Worker(), cluster.Dispatcher()
	stream, running := later(follower, hello(streamed)), later(follower, hello())
	awaitInFlight(t, provider, 2)
	queued := later(follower, hello())
	awaitQueued(t, follower, 1)
	leader.Stop(0)
	wantModel(t, call(follower, hello()), "chat")
	wantModel(t, <-running, "chat")
	wantModel(t, <-queued, "chat")
	if r := <-stream; !strings.HasSuffix(r.Body, done) {
		t.Errorf("got %s", r.Body)
	}
	if calls := provider.Stats().Calls; calls != 4 {
		t.Errorf("the provider saw %d calls for 4", calls)
	}
}

func TestStreamsThatWaitedForALeaderAreWhole(t *testing.T) {
	t.Parallel()
	const n = 10
	provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{{Kind: sim.Stall, Delay: 2 * time.Second}}})
	cluster := weirtest.NewFleet(t, provider.Config("limits: {rpm: 100000}"))
	front, _ := cluster.Dispatcher(), cluster.Worker()
	cluster.StopNATS()
	weirtest.Eventually(t, "nobody leads", func() bool { return front.Do(http.MethodGet, "/admin/v1/status", "").Status != http.StatusOK })
	var streams []<-chan weirtest.Response
	for range n {
		streams = append(streams, later(front, hello(streamed)))
	}
	cluster.StartNATS()
	for _, stream := range streams {
		if r := <-stream; !strings.HasSuffix(r.Body, done) || strings.Contains(r.Body, `"error"`) {
			t.Errorf("got %s", r.Body)
		}
	}
	if calls := provider.Stats().Calls; calls != n {
		t.Errorf("the provider saw %d calls for %d", calls, n)
	}
}

func TestCallsOutliveTheirWorkerUnlessBegun(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stopped", "cut off"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			provider := weirtest.NewProvider(t, sim.Config{Faults: []sim.Fault{stall(0), {Kind: sim.Silence, Calls: 2}}})
			cluster := weirtest.NewFleet(t, provider.Config(""))
			front := cluster.Dispatcher()
			direct := cluster.NATS
			relay, cut := relayTo(t, direct)
			cluster.NATS = relay
			worker := cluster.Worker()
			cluster.NATS = direct

			begun := open(t, front, http.MethodPost, chatPath, hello(streamed))
			whole, stream := later(front, hello()), later(front, hello(streamed))
			awaitInFlight(t, provider, 3)
			cluster.Worker()
			if how == "stopped" {
				worker.Stop(0)
			} else {
				cut()
			}
			wantModel(t, <-whole, "chat")
			if r := <-stream; !strings.HasSuffix(r.Body, done) {
				t.Errorf("got %s", r.Body)
			}
			var last string
			for event := range weirtest.Events(begun) {
				last = event.Data
			}
			if calls := provider.Stats().Calls; gjson.Get(last, "error.code").Str != "stream_interrupted" || calls != 5 {
				t.Errorf("the begun stream ended in %s, after %d calls in all", last, calls)
			}
		})
	}
}

func TestLiveTextIsNotStored(t *testing.T) {
	t.Parallel()
	weir, _ := serve(t, sim.Config{}, "", "")
	js, err := weir.Connect().JetStream()
	if err != nil {
		t.Fatal(err)
	}
	wantModel(t, call(weir, weirtest.Chat("chat", "[out:100000]"+sim.Prompt(100_000, 100_000))), "chat")
	for stream := range js.Streams(nats.Context(t.Context())) {
		if stream.State.Bytes > 50_000 {
			t.Errorf("stream %s holds %d bytes", stream.Config.Name, stream.State.Bytes)
		}
	}
}
