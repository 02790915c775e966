package jobs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/weir/weir/jobs"
	"github.com/weir/weir/priority"
)

// FuzzParseSubmission holds the shortcut around the request to what a plain decoder reads.
func FuzzParseSubmission(f *testing.F) {
	for _, seed := range []string{
		`{"request":{"model":"m"}}`,
		"\ufeff" + `{"id":"a","metadata":{"request":"{"},"request":{"a":"}\""},"priority":"BATCH"}`,
		`{"request":{},"request":0}`, `{"Request":{},"request":{"a":1}}`, `{"request":{"a":[}`, `[{"request":{}}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, refusal := jobs.ParseSubmission(data)
		if refusal != nil {
			if refusal.Message == "" || refusal.Status/100 != 4 {
				t.Fatalf("unclear refusal: %+v", refusal)
			}
			return
		}
		if !json.Valid(got.Request) {
			return // refused by the request's own reader
		}
		var want jobs.Submission
		if err := json.Unmarshal(jobs.TrimBOM(data), &want); err != nil {
			t.Fatalf("accepted what is not a job: %v", err)
		}
		if got.ID != want.ID || (want.Request[0] == '{' && !bytes.Equal(got.Request, want.Request)) {
			t.Fatalf("read %+v, want %+v", got, want)
		}
	})
}

func ExampleJob_JSON() {
	spec := jobs.Spec{ID: "order-1234", Tenant: "acme", Tier: priority.Batch, Created: 1798876800000}
	fmt.Println(jobs.ResultSubject(spec.Tenant, spec.ID))
	fmt.Printf("%s\n", spec.Job(jobs.Queued, jobs.Body{}).JSON())
	// Output:
	// weir.results.acme.order-1234
	// {"id":"order-1234","object":"job","tenant":"acme","priority":"batch","status":"queued","created_at":"2027-01-02T08:00:00.000Z"}
}
