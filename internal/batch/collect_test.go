package batch

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/providers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runOfOneLine has a real store, and an output of tiny chunks.
func runOfOneLine(t *testing.T) *run {
	broker, err := server.NewServer(&server.Options{JetStream: true, StoreDir: t.TempDir(), DontListen: true, NoSigs: true})
	must(t, err)
	broker.Start()
	t.Cleanup(func() { broker.Shutdown(); broker.WaitForShutdown() })
	if !broker.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	nc, err := nats.Connect("", nats.InProcessServer(broker))
	must(t, err)
	t.Cleanup(nc.Close)
	store, err := jobs.Open(t.Context(), nc, jobs.Options{Replicas: 1})
	must(t, err)
	t.Cleanup(store.Close)
	b := &batchRecord{ID: "batch_1", Tenant: "a", Endpoint: providers.Chat, Output: newContent(store, 16), Failures: newContent(store, 16)}
	r := &run{batchRecord: b, runner: &Runner{Options: Options{Store: store}, files: store.Files(1)}, open: map[int]*line{0: {name: "a", sent: true}}}
	r.output, r.failures = draft{content: &b.Output}, draft{content: &b.Failures}
	must(t, r.save(t.Context()))
	return r
}

func TestAnAnswerOfMoreChunksThanOneWriteTakesIsStored(t *testing.T) {
	t.Parallel()
	r, answer := runOfOneLine(t), `{"text":"`+strings.Repeat("0123456789", 1700)+`"}`
	must(t, r.settle(t.Context(), 0, &jobs.Job{Status: jobs.Completed, Response: []byte(answer)}))
	must(t, r.save(t.Context()))
	stored, _, err := load[batchRecord](t.Context(), r.runner.files, r.key())
	must(t, err)
	output, err := io.ReadAll(stored.Output.readFrom(t.Context(), r.runner.files, 0))
	if err != nil || !strings.HasSuffix(string(output), answer+"}}\n") || len(stored.Open) != 0 {
		t.Errorf("got %d bytes, %v, with the open lines %v", len(output), err, stored.Open)
	}
}

func TestALineWhoseLargeAnswerHasExpiredStaysOpen(t *testing.T) {
	t.Parallel()
	r := runOfOneLine(t)
	closed, err := r.gather(t.Context(), 0, jobs.Result{JSON: []byte(`{"status":"completed"}`), Receipt: jobs.Receipt{Blob: "gone"}})
	if closed || err != nil || r.open[0] == nil {
		t.Errorf("got closed %v, %v, with %d failed", closed, err, r.Failed)
	}
}
