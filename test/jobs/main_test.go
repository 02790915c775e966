// Package jobs_test follows jobs from each way in to their results.
package jobs_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

func hello() string { return weirtest.Chat("chat", "Hello") }

func tagged(tag string) string { return weirtest.Chat("chat", sim.Tagged(tag, "Hello")) }

// serve starts Weir on an instant provider, with more top-level config.
func serve(t *testing.T, yaml string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{Record: 10})
	return weirtest.Serve(t, provider.Config("")+yaml), provider
}

// stalled is a dispatcher with no worker, so that jobs stay queued until the test starts one.
func stalled(t *testing.T, yaml string) (*weirtest.Process, *weirtest.Provider) {
	provider := weirtest.NewProvider(t, sim.Config{})
	return weirtest.NewFleet(t, provider.Config("")+yaml).Dispatcher(), provider
}

func jetStream(t *testing.T, nc *nats.Conn) jetstream.JetStream {
	js, err := jetstream.New(nc)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

// stored counts the messages in a stream.
func stored(t *testing.T, js jetstream.JetStream, name string) int {
	ctx, cancel := context.WithTimeout(t.Context(), weirtest.Patience)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		t.Fatal(err)
	}
	return int(stream.CachedInfo().State.Msgs)
}

func subscribe(t *testing.T, nc *nats.Conn, subject string) *nats.Subscription {
	sub, err := nc.SubscribeSync(subject)
	if err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	return sub
}

func next(t *testing.T, sub *nats.Subscription) jobs.Job {
	t.Helper()
	msg, err := sub.NextMsg(weirtest.Patience)
	if err != nil {
		t.Fatalf("nothing came on %s: %v", sub.Subject, err)
	}
	var job jobs.Job
	if err := json.Unmarshal(msg.Data, &job); err != nil {
		t.Fatal(err)
	}
	return job
}

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s = %v, want %v", what, got, expected)
	}
}

// slow is a provider whose calls take d.
func slow(d time.Duration) sim.Config { return sim.Config{Latency: sim.Latency{Base: d}} }
