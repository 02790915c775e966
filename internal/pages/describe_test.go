package pages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/pages"
	"github.com/weir/weir/jobs"
)

func TestDescribeOwnsUpAndKeepsErrorsPrivate(t *testing.T) {
	answer := []byte(`{"choices":[{"message":{"content":"Hi"}}]}`)
	for want, job := range map[string]jobs.Job{
		"smaller model":       {Status: jobs.Completed, Response: answer, Degraded: []string{"model"}},
		"shortened":           {Status: jobs.Completed, Response: answer, Degraded: []string{"model", "feature"}},
		"No model wrote":      {Status: jobs.Completed, Response: answer, Degraded: []string{"retrieved"}},
		"standard message":    {Status: jobs.Completed, Response: answer, Degraded: []string{"template"}},
		"too long to include": {Status: jobs.Completed, ResponseURL: "/v1/jobs/a/response"},
		"no text":             {Status: jobs.Completed, Response: []byte(`{"data":[]}`)},
		"paused":              {Status: jobs.Queued, Wait: &jobs.Wait{Blocked: jobs.CreditExhausted}},
		"provider_error":      {Status: jobs.Failed, Error: jobs.Errorf(jobs.CodeProvider, "private")},
	} {
		if got := fmt.Sprint(pages.Describe(job)); !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}
