package jobs_test

import (
	"testing"

	"github.com/weir/weir/jobs"
)

func TestTextOfEachEndpoint(t *testing.T) {
	for response, want := range map[string]string{
		`{"choices":[{"message":{"content":"Hi"}},{"message":{"content":"Ho"}}]}`:                                           "Hi",
		`{"choices":[{"message":{"content":null,"refusal":"No"}}]}`:                                                         "No",
		`{"content":[{"type":"thinking","thinking":"Hm"},{"type":"text","text":"Hi"},{"type":"text","text":"!"}]}`:          "Hi!",
		`{"output":[{"content":[{"type":"reasoning_text","text":"Hm"}]},{"content":[{"type":"output_text","text":"Hi"}]}]}`: "Hi",
		`{"data":[{"embedding":[1]}]}`: "",
		``:                             "",
	} {
		if got := (jobs.Job{Response: []byte(response)}).Text(); got != want {
			t.Errorf("%s: got %q, want %q", response, got, want)
		}
	}
}
