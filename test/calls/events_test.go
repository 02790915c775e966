package calls_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func longAnswer() string { return weirtest.Chat("chat", "[out:40]Hello", streamed) }

// wantWhole checks that events end in the completed job, and that their output is its answer.
func wantWhole(t *testing.T, events []weirtest.Event) {
	t.Helper()
	job := gjson.Parse(events[len(events)-1].Data)
	if answer := job.Get("response.choices.0.message.content").Str; job.Get("status").Str != "completed" || answer == "" || textOf(events) != answer {
		t.Errorf("the output was %q, and the job ended as %s", textOf(events), job.Raw)
	}
}

func TestJobEventsResume(t *testing.T) {
	t.Parallel()
	for name, resumeLate := range map[string]bool{"while it runs": false, "after it has ended": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			weir, provider := serve(t, sim.Config{Faults: []sim.Fault{{Kind: sim.Silence, Calls: 1}, stall(3 * time.Second)}}, "", "worker: {concurrency: 1}")
			blocker := weir.Submit(hello())
			awaitInFlight(t, provider, 1)
			id := weir.Submit(longAnswer()).ID
			path := "/v1/jobs/" + id + "/events"
			var events []weirtest.Event
			for event := range weirtest.Events(open(t, weir, http.MethodGet, path, "")) {
				if events = append(events, event); len(events) == 1 {
					weir.Do(http.MethodPost, "/v1/jobs/"+blocker.ID+"/cancel", "")
				}
				if textOf(events) != "" {
					break
				}
			}
			if first := events[0]; first.Name != "job" || !gjson.Get(first.Data, "wait").Exists() {
				t.Errorf("the first event was %+v", first)
			}
			if resumeLate {
				weir.Await(id)
			}
			wantWhole(t, append(events, weir.Do(http.MethodGet, path, "", "Last-Event-ID", events[len(events)-1].ID).Events()...))
		})
	}
}

func TestJobEventsRestartWithANewAttempt(t *testing.T) {
	t.Parallel()
	// The second attempt stalls too, but not for long: one that ends before the watcher looks shows no output.
	weir, _ := serve(t, sim.Config{Faults: []sim.Fault{stall(0), stall(1500 * time.Millisecond)}}, "timeouts: {idle: 3s}", quickRetries)
	events := weir.Do(http.MethodGet, "/v1/jobs/"+weir.Submit(longAnswer()).ID+"/events", "").Events()
	restart := slices.IndexFunc(events, func(e weirtest.Event) bool { return e.Name == "restart" })
	if restart < 0 || textOf(events[:restart]) == "" {
		t.Fatalf("no output was voided in %+v", events)
	}
	wantWhole(t, events[restart:])
}

func TestJobEventsGiveNoOtherJobsOutput(t *testing.T) {
	t.Parallel()
	weir, _ := serve(t, sim.Config{Faults: []sim.Fault{stall(0)}}, "", "")
	var other string
	for event := range weirtest.Events(open(t, weir, http.MethodGet, "/v1/jobs/"+weir.Submit(longAnswer()).ID+"/events", "")) {
		if other = event.ID; other != "" {
			break
		}
	}
	path := "/v1/jobs/" + weir.Await(weir.Submit(longAnswer()).ID).ID + "/events"
	events := weir.Do(http.MethodGet, path, "", "Last-Event-ID", other).Events()
	if len(events) != 2 || events[0].Name != "restart" || events[1].Name != "job" {
		t.Errorf("got %+v, want a restart and the ended job", events)
	}
	wantError(t, weir.Do(http.MethodGet, path, "", "Last-Event-ID", "1.1.1.>"), http.StatusBadRequest, "invalid_request")
	wantError(t, weir.Do(http.MethodGet, "/v1/jobs/none/events", ""), http.StatusNotFound, "not_found")
}
