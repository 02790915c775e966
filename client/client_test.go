package client_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
	"github.com/weir/weir/notify"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

func cluster(t *testing.T, yaml string) (*weirtest.Cluster, *client.Client) {
	t.Parallel()
	c := weirtest.NewCluster(t, weirtest.NewProvider(t, sim.Config{}).Config("")+yaml)
	weir, err := client.New(c.Connect(), "default")
	if err != nil {
		t.Fatal(err)
	}
	return c, weir
}

func job(id, model, prompt string) jobs.Submission {
	return jobs.Submission{ID: id, Request: []byte(weirtest.Chat(model, prompt))}
}

func code(err error) jobs.Code {
	if refusal, ok := errors.AsType[*jobs.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestDoWaitsForWeirToStart(t *testing.T) {
	c, weir := cluster(t, "")
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got, err := weir.Submit(brief, job("", "chat", "Hi")); !errors.Is(err, client.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) || got.ID == "" {
		t.Errorf("with no Weir: id %q, %v", got.ID, err)
	}
	done := make(chan jobs.Job)
	go func() {
		got, err := weir.Do(t.Context(), job("a", "chat", "[out:3] Hi"))
		if err != nil {
			t.Error(err)
		}
		done <- got
	}()
	c.Serve()
	first := <-done
	again, err := weir.Wait(t.Context(), "a")
	if first.Text() != "The old dam" || err != nil || again.FinishedAt != first.FinishedAt {
		t.Errorf("%s, then %s (%v)", first.JSON(), again.JSON(), err)
	}
}

func TestRefusalsCarryTheirCode(t *testing.T) {
	c, weir := cluster(t, "")
	c.Serve()
	if _, err := weir.Do(t.Context(), job("taken", "chat", "Hi")); err != nil {
		t.Fatal(err)
	}
	for want, s := range map[jobs.Code]jobs.Submission{
		jobs.CodeConflict:       job("taken", "chat", "Another"),
		jobs.CodeModelNotFound:  job("", "nothing", "Hi"),
		jobs.CodeInvalidRequest: {},
		jobs.CodeTooLarge:       job("", "chat", strings.Repeat("a", 2<<20)),
	} {
		if _, err := weir.Submit(t.Context(), s); code(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, id := range []string{"missing", "*", ""} {
		if _, err := weir.Wait(t.Context(), id); code(err) != jobs.CodeNotFound {
			t.Errorf("Wait(%q): %v", id, err)
		}
	}
	if _, err := client.New(c.Connect(), "a.>"); err == nil {
		t.Error("a wildcard passed for a tenant")
	}
}

func TestWatchFollowsAQueuedJobThroughARestart(t *testing.T) {
	c, weir := cluster(t, "limits: {rpd: 1}")
	first := c.Serve()
	if _, err := weir.Do(t.Context(), job("", "chat", "Spends the day's quota")); err != nil {
		t.Fatal(err)
	}
	if wait, err := weir.ExpectedWait(t.Context(), client.Query{Model: "chat"}); err != nil || wait.Expected() == 0 {
		t.Errorf("expected wait: %+v, %v", wait, err)
	}
	queued := job("a", "chat", "Hi")
	queued.MaxWaitSeconds = new(1e6)
	if _, err := weir.Submit(t.Context(), queued); err != nil {
		t.Fatal(err)
	}
	var seen []jobs.Job
	for got, err := range weir.Watch(t.Context(), "a") {
		if err != nil {
			t.Fatal(err)
		}
		if seen = append(seen, got); len(seen) == 1 {
			first.Stop(time.Second)
			c.Serve()
			if got, err := weir.Cancel(t.Context(), "a"); err != nil || got.Status != jobs.Cancelled {
				t.Fatalf("Cancel: %s, %v", got.JSON(), err)
			}
		}
	}
	if seen[0].Wait == nil || seen[0].Wait.Position != 1 || seen[len(seen)-1].Status != jobs.Cancelled {
		t.Errorf("saw %+v", seen)
	}
}

func TestVerify(t *testing.T) {
	const body = `{"type":"job.failed","timestamp":"2027-01-02T08:00:00.000Z","data":{"id":"a","status":"failed"}}`
	secret := notify.NewSecret()
	verifier, err := client.NewVerifier(notify.NewSecret(), secret)
	if err != nil {
		t.Fatal(err)
	}
	verify := func(secret, sent string, age time.Duration) (client.Event, error) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(sent))
		secrets, err := notify.ParseSecrets(secret)
		if err := errors.Join(err, secrets.Sign(r.Header, "msg_1", time.Now().Add(-age), []byte(body))); err != nil {
			t.Fatal(err)
		}
		return verifier.Verify(r)
	}
	if event, err := verify(secret, body, 0); err != nil || event.ID != "msg_1" || event.Job.Status != jobs.Failed || event.Timestamp.Hour() != 8 {
		t.Errorf("%+v, %v", event, err)
	}
	_, otherSecret := verify(notify.NewSecret(), body, 0)
	_, altered := verify(secret, body+" ", 0)
	_, old := verify(secret, body, time.Hour)
	if otherSecret == nil || altered == nil || old == nil {
		t.Errorf("another secret: %v; altered: %v; an hour old: %v", otherSecret, altered, old)
	}
}
