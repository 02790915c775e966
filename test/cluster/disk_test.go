package cluster_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

const smallStore = "max_file_store: 16MB"

// padded is a job whose request and result are both large, since metadata is in each.
func padded() string {
	return weirtest.JobOf(hello(), `"metadata":{"pad":"`+strings.Repeat("x", 15_000)+`"}`)
}

// fill submits until it is refused for want of room, and gives the jobs that were accepted.
func fill(t *testing.T, c weirtest.Client, job string) (ids []string, refusal string) {
	t.Helper()
	for range 10_000 {
		r := c.Do(http.MethodPost, "/v1/jobs", job)
		if r.Status != http.StatusAccepted {
			want(t, "refusal "+r.Body, r.Get("error.code").Str, string(jobs.CodeQueueFull))
			return ids, r.Get("error.message").Str
		}
		ids = append(ids, r.Get("id").Str)
	}
	t.Fatal("no job was refused")
	return nil, ""
}

func awaitAccepted(t *testing.T, c weirtest.Client, job string) (id string) {
	t.Helper()
	weirtest.Eventually(t, "a job is accepted again", func() bool {
		id = c.Do(http.MethodPost, "/v1/jobs", job).Get("id").Str
		return id != ""
	})
	return id
}

func fleetOn(t *testing.T, upstream *weirtest.Provider, s *natsServer, more string) *weirtest.Cluster {
	return weirtest.OwnServices(t, upstream.Config("")+more+fmt.Sprintf("nats: {url: %q}\nredis: {url: %q}\n", s.ClientURL(), testenv.Redis(t)))
}

func TestSmallStoreRefusesJobsAndKeepsRoomForResults(t *testing.T) {
	t.Parallel()
	for name, conf := range map[string][2]string{
		"server's limit":  {smallStore, ""},
		"account's limit": {"", "accounts {W {jetstream {max_file: 16MB}, users: [{user: w, password: w}]}}\nno_auth_user: w"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upstream := provider(t)
			fleet := fleetOn(t, upstream, startNATS(t, testenv.FreePort(t), conf[0], conf[1]), "")
			w := fleet.Dispatcher()
			ids, refusal := fill(t, w.Client, padded())
			if len(ids) < 200 || !strings.Contains(refusal, "erase ended jobs") {
				t.Fatalf("refused after %d jobs with %q", len(ids), refusal)
			}
			fleet.Worker()
			completes(t, w.Client, ids...)
			want(t, "calls", upstream.Stats().Calls, len(ids))
			for _, id := range ids[:100] {
				want(t, "erasing", w.Do(http.MethodDelete, "/v1/jobs/"+id, "").Status, http.StatusOK)
			}
			completes(t, w.Client, awaitAccepted(t, w.Client, padded()))
		})
	}
}

func TestJobsWaitWhileTheirResultsMightNotFit(t *testing.T) {
	t.Parallel()
	port := testenv.FreePort(t)
	s := startNATS(t, port, smallStore, "")
	fleet := fleetOn(t, provider(t), s, "")
	w := fleet.Dispatcher()
	queued := w.Submit(hello()).ID
	js := jetStream(t, connect(t, s.ClientURL()))
	neighbour(t, js, 58)
	weirtest.Eventually(t, "the job is blocked", func() bool {
		return w.Do(http.MethodGet, "/v1/jobs/"+queued, "").Get("wait.blocked").Str == string(jobs.StorageFull)
	})
	fleet.Worker()
	ids, refusal := fill(t, w.Client, weirtest.JobOf(hello()))
	want(t, "refused at once, with "+refusal, len(ids) == 0 && strings.Contains(refusal, "disk"), true)
	_, err := js.Publish(t.Context(), "weir.jobs.batch.default", []byte(weirtest.JobOf(hello(), `"id":"published"`)))
	must(t, err)
	want(t, "the job, a second later", w.Do(http.MethodGet, "/v1/jobs/"+queued+"?wait=1", "").Get("status").Str, "queued")

	s.configure(port, "max_file_store: 1GB", "")
	must(t, s.Reload())
	completes(t, w.Client, queued, awaitAccepted(t, w.Client, weirtest.JobOf(hello())))
	weirtest.Eventually(t, "the published job completes", func() bool {
		return w.Do(http.MethodGet, "/v1/jobs/published", "").Get("status").Str == "completed"
	})
}

// neighbour stores quarters of a megabyte in a stream that is not Weir's, until it has n or NATS is full.
func neighbour(t *testing.T, js jetstream.JetStream, n int) {
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER"})
	must(t, err)
	for ; n > 0 && err == nil; n-- {
		_, err = js.Publish(t.Context(), "OTHER", make([]byte, 256<<10))
	}
	if !jobs.NoRoom(err) {
		must(t, err)
	}
}

func TestExpiredResultsMakeRoomWhenNobodyCanLead(t *testing.T) {
	t.Parallel()
	s := startNATS(t, testenv.FreePort(t), smallStore, "")
	fleet := fleetOn(t, provider(t), s, "")
	w, worker := fleet.Dispatcher(), fleet.Worker()
	var ids []string
	for range 60 {
		ids = append(ids, w.Job(w.Do(http.MethodPost, "/v1/jobs", padded()), http.StatusAccepted).ID)
	}
	completes(t, w.Client, ids...)
	worker.Stop(weirtest.Patience)
	queued := w.Submit(hello()).ID
	w.Stop(0)
	js := jetStream(t, connect(t, s.ClientURL()))
	neighbour(t, js, 100)
	_, err := js.Publish(t.Context(), "OTHER", nil)
	want(t, "NATS is full", jobs.NoRoom(err), true)

	fleet.YAML += "retention: 1s\n"
	w = fleet.Dispatcher() // it is ready only once it has written the lease
	want(t, "an expired result", w.Do(http.MethodGet, "/v1/jobs/"+ids[0], "").Status, http.StatusNotFound)
	want(t, "the queued job", w.Do(http.MethodGet, "/v1/jobs/"+queued, "").Get("status").Str, "queued")
	results := subscribe(t, js.Conn(), "weir.results.default."+queued)
	must(t, js.DeleteStream(t.Context(), "OTHER"))
	fleet.Worker()
	result, err := results.NextMsg(weirtest.Patience)
	must(t, err)
	want(t, "it completed", strings.Contains(string(result.Data), `"status":"completed"`), true)
}

func TestClusterWithSmallStores(t *testing.T) {
	t.Parallel()
	certs := newPKI(t)
	_, urls := startCluster(t, certs, smallStore)
	fleet := weirtest.OwnServices(t, provider(t).Config("")+fmt.Sprintf("nats: {url: %q, replicas: 3, %s}\nredis: {url: %q}\n", urls, certs.yaml(), testenv.Redis(t)))
	w := fleet.Dispatcher()
	ids, _ := fill(t, w.Client, weirtest.JobOf(weirtest.Chat("chat", "Hello"+strings.Repeat(" ", 200_000))))
	want(t, fmt.Sprint(len(ids), " jobs take about half of a store"), len(ids) > 25 && len(ids) < 45, true)
	fleet.Worker()
	completes(t, w.Client, ids...)
}
