package openapi_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// TestTraffic drives every operation to each of its successes, and to its main errors.
func TestTraffic(t *testing.T) {
	t.Parallel()
	hooks := receivers.NewEndpoint(t, func(w http.ResponseWriter, _ *http.Request, call receivers.Call) {
		if call.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
		}
	})
	weir := serve(t, hooks.URL)
	r := referee{t: t, doc: load(t), weir: weir, key: "acme", seen: map[string]bool{}}

	r.as("operator").do(200, "GET /admin/v1/status", "") // lists that are empty must not be null
	r.as("operator").do(200, "GET /admin/v1/series", "")
	liveCalls(r)
	jobsAndQuotas(r, hooks.URL)
	batches(r)
	tenants(r.as("operator"), hooks.URL)
	deadLetters(r.as("operator"), hooks.URL+"/gone")
	controls(r.as("operator"))
	state(r.as("operator"))
	withoutAKey(r.as(""))
	webhooks(r, hooks)
	changedAnswers(r)

	for route, operation := range operations(r.doc) {
		for status := range operation.Responses.Map() {
			if status[0] == '2' && !r.seen[route+" "+status] {
				t.Errorf("%s never answered %s", route, status)
			}
		}
	}
	for name := range r.doc.Components.Headers {
		if !r.seen[name] {
			t.Errorf("no answer had %s", name)
		}
	}
}

func withoutAKey(r referee) {
	r.do(200, "GET /healthz", "")
	r.do(200, "GET /readyz", "")
	r.as("scraper").do(200, "GET /metrics", "")
	page := r.do(200, "GET /", "")
	r.do(200, "GET /"+regexp.MustCompile(`dashboard/[\w./-]+\.css`).FindString(page.Body), "")
	r.do(404, "GET /wait/acme/first/forged", "")

	placeholder := regexp.MustCompile(`\{\w+\}`)
	for route, operation := range operations(r.doc) {
		if operation.Security == nil || len(*operation.Security) > 0 {
			r.fromANewAddress(placeholder.ReplaceAllString(route, "x"))
		}
	}
	for _, c := range []struct {
		method, path, schema string
		status               int
	}{
		{"GET", "/v1/nothing", "Error", 404}, {"PUT", "/v1/jobs", "Error", 405},
		{"POST", "/v1/messages/batches", "AnthropicError", 404}, {"GET", "/v1/messages", "AnthropicError", 405},
	} {
		if answer := r.weir.Do(c.method, c.path, ""); answer.Status != c.status || fits(r.doc.Components.Schemas[c.schema], answer.Body) != nil {
			r.t.Errorf("%v: got %d %s", c, answer.Status, answer.Body)
		}
	}
}

// fromANewAddress calls the handler itself with no key, since Weir slows the refusals of an address that has had ten.
func (r referee) fromANewAddress(request string) {
	in, w := r.input(request, ""), httptest.NewRecorder()
	r.seen[request] = true
	in.Request.RemoteAddr = fmt.Sprintf("127.1.%d.%d:1", len(r.seen)/256, len(r.seen)%256)
	r.weir.Handler().ServeHTTP(w, in.Request)
	if err := r.checkAnswer(in, weirtest.Response{Status: w.Code, Header: w.Header(), Body: w.Body.String()}); err != nil || w.Code != http.StatusUnauthorized {
		r.t.Errorf("%s with no key: got %d %s (%v)", request, w.Code, w.Body, err)
	}
}

func webhooks(r referee, hooks *receivers.Endpoint) {
	for _, event := range []string{"job.completed", "job.failed", "job.cancelled", "batch.completed", "batch.failed", "batch.cancelled", "quota.warning"} {
		weirtest.Eventually(r.t, event+" is delivered", func() bool {
			for _, call := range hooks.All() {
				if call.Get("type").Str == event {
					return true
				}
			}
			return false
		})
	}
	for _, call := range hooks.All() {
		kind, _, _ := strings.Cut(call.Get("type").Str, ".")
		sent := httptest.NewRequestWithContext(r.t.Context(), http.MethodPost, "/", bytes.NewReader(call.Body))
		sent.Header = call.Header.Clone()
		sent.Header.Del("Traceparent")
		if err := r.checkRequest(r.inputFor(sent, kind, r.doc.Webhooks[kind].Post, nil)); err != nil {
			r.t.Errorf("%s: %v", call.Body, err)
		}
	}
}

// changedAnswers shows that the referee refuses a real answer once it is altered.
func changedAnswers(r referee) {
	const request = "GET /v1/jobs/first"
	answer := r.do(200, request, "")
	added, _ := sjson.Set(answer.Body, "served_by.region", "eu")
	removed, _ := sjson.Delete(answer.Body, "created_at")
	renamed, _ := sjson.Set(answer.Body, "status", "done")
	header := answer.Header.Clone()
	header.Set("Weir-Region", "eu")
	for change, altered := range map[string]weirtest.Response{
		"a new field":      {Status: 200, Header: answer.Header, Body: added},
		"a missing field":  {Status: 200, Header: answer.Header, Body: removed},
		"an unknown value": {Status: 200, Header: answer.Header, Body: renamed},
		"a new header":     {Status: 200, Header: header, Body: answer.Body},
		"a new status":     {Status: 206, Header: answer.Header, Body: answer.Body},
	} {
		if r.checkAnswer(r.input(request, ""), altered) == nil {
			r.t.Errorf("%s went unnoticed", change)
		}
	}
}
