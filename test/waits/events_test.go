package waits_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
	"github.com/weir/weir/jobs"
)

func TestAJobIsAnnouncedAgainWhenItsWaitChanges(t *testing.T) {
	weir := weirtest.Serve(t, weirtest.NewProvider(t, sim.Config{}).Config("limits: {rpm: 1}"))
	events, err := weir.Connect().SubscribeSync(jobs.EventSubject("default", "late"))
	if err != nil {
		t.Fatal(err)
	}
	next := func() (job jobs.Job) {
		t.Helper()
		msg, err := events.NextMsg(weirtest.Patience)
		if err == nil {
			err = json.Unmarshal(msg.Data, &job)
		}
		if err != nil || job.Wait == nil {
			t.Fatalf("got %+v, %v; want a queued job", job, err)
		}
		return job
	}
	request := weirtest.Chat("chat", "Hello")
	weir.Await(weir.Submit(request).ID)
	var ahead []jobs.Job
	for range 60 {
		ahead = append(ahead, weir.Submit(request))
	}
	weir.Submit(request, `"id":"late"`, `"metadata":{"order":"17"}`)
	first := next()

	for pending := 0; pending == 0 && len(ahead) > 0; ahead = ahead[1:] {
		weir.Do("POST", "/v1/jobs/"+ahead[0].ID+"/cancel", "")
		time.Sleep(50 * time.Millisecond)
		pending, _, _ = events.Pending()
	}
	second := next()
	if second.Wait.ExpectedSeconds > first.Wait.ExpectedSeconds/1.2 || second.Metadata["order"] != "17" {
		t.Errorf("after %+v came %+v with metadata %v", first.Wait, second.Wait, second.Metadata)
	}
}
