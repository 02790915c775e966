package openapi_test

import (
	"fmt"
	"mime/multipart"
	"strings"

	"github.com/weir/weir/internal/testenv/weirtest"
)

const chatCall = "POST /v1/chat/completions"

func ask(model string, fields ...string) string {
	return weirtest.Chat(model, "Hello", append(fields, `"max_tokens":16`)...)
}

// paused runs f while no work of acme's can start.
func paused(r referee, f func()) {
	r.as("operator").do(200, "POST /admin/v1/pause", `{"tenant":"acme","for":"5m","reason":"a test"}`)
	f()
	r.as("operator").do(200, "POST /admin/v1/resume", `{"tenant":"acme"}`)
}

// liveCalls leaves the day's quota spent for the model scarce and the tenant small.
func liveCalls(r referee) {
	for request, body := range map[string]string{
		chatCall:                         ask("chat"),
		"POST /v1/embeddings":            `{"model":"gpt","input":"Hello"}`,
		"POST /v1/responses":             `{"model":"gpt","input":"Hello"}`,
		"POST /v1/messages":              ask("vendor/claude"),
		"POST /v1/messages/count_tokens": weirtest.Chat("vendor/claude", "Hello"),
	} {
		r.do(200, request, body)
		r.do(404, request, strings.Replace(body, `"model":"`, `"model":"no-`, 1))
		r.malformed(request, `{"input":"Hello"}`)
		r.malformed(request, body, "Weir-Priority", "urgent")
		paused(r, func() { r.do(202, request, body, "Prefer", "respond-async, wait=0") })
	}
	r.do(200, chatCall, ask("chat", `"stream":true`), "Weir-Priority", "standard", "Weir-Max-Wait", "30.5", "Weir-User", "ann", "Weir-Plan", "pro",
		"Weir-Session", "s1", "Weir-Degrade", "none", "Idempotency-Key", "once", "X-Stainless-Timeout", "60", "OpenAI-Beta", "assistants=v2",
		"traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	r.do(409, chatCall, ask("gpt"), "Idempotency-Key", "once")
	r.do(200, "POST /v1/messages", ask("vendor/claude", `"stream":true`), "anthropic-version", "2023-06-01")
	r.do(200, chatCall, ask("chat", `"weir":{"priority":"batch","max_wait_seconds":30,"user":"ann","plan":"pro","session":"s1","degrade":"model","retrieved":["A passage."]}`))
	r.malformed(chatCall, ask("chat", `"weir":{"urgent":true}`))
	r.do(415, chatCall, ask("chat"), "Content-Encoding", "gzip")

	r.do(400, chatCall, ask("refusing"))

	r.do(200, chatCall, ask("scarce"))
	r.do(503, chatCall, ask("scarce"), "Weir-Max-Wait", "0")
	r.do(200, chatCall, ask("busy"), "Weir-Max-Wait", "0")
	r.as("small").do(200, chatCall, ask("chat"))
	r.as("small").do(429, chatCall, ask("chat"))
	r.as("small").do(429, "POST /v1/messages", ask("vendor/claude"))
}

func jobsAndQuotas(r referee, webhook string) {
	notify := fmt.Sprintf(`"notify":{"webhook":%q}`, webhook)
	first := weirtest.JobOf(ask("chat", `"stream":true`), notify, `"id":"first","endpoint":"/v1/chat/completions","priority":"batch","max_wait_seconds":600`,
		`"degrade":"none","retrieved":["A passage."],"user":"ann","plan":"pro","session":"s1","metadata":{"order":"1"}`)
	r.do(202, "POST /v1/jobs?wait=60", first)
	r.do(200, "POST /v1/jobs", first)
	job := r.await("GET /v1/jobs/first?wait=1", "notified.webhook", "delivered")
	r.as("").do(200, "GET "+strings.TrimPrefix(job.Get("url").Str, "https://weir.example.com")+"?hold=1", "")
	r.do(200, "GET /v1/jobs/first/response", "")
	events := r.do(200, "GET /v1/jobs/first/events", "").Events()
	if last := events[len(events)-1]; last.Name != "job" || fits(r.doc.Components.Schemas["Job"], last.Data) != nil {
		r.t.Errorf("the last event is not a job: %+v", last)
	}

	r.do(202, "POST /v1/jobs?wait=60", weirtest.JobOf(ask("refusing"), notify, `"id":"refused"`))
	r.do(404, "GET /v1/jobs/refused/response", "")
	r.do(202, "POST /v1/jobs?wait=60", weirtest.JobOf(ask("busy"), `"degrade":"template","max_wait_seconds":0`), "Idempotency-Key", "canned")
	paused(r, func() {
		job := r.do(202, "POST /v1/jobs", weirtest.JobOf(ask("chat"), `"id":"held"`), "Weir-Webhook", webhook)
		r.do(200, "GET /v1/jobs?status=queued", "")
		r.do(404, "GET /v1/jobs/held/response", "")
		r.do(409, "DELETE /v1/jobs/held", "")
		r.do(200, "POST /v1/jobs/held/cancel?status=queued", "")
		r.do(200, "DELETE /v1/jobs/held", "")
		r.as("").do(410, "GET "+strings.TrimPrefix(job.Get("url").Str, "https://weir.example.com"), "")
	})
	r.do(200, "GET /v1/jobs?after="+r.do(200, "GET /v1/jobs?limit=1", "").Get("next").Str, "")
	r.do(200, "GET /v1/jobs?status=expired", "")

	r.do(409, "POST /v1/jobs", weirtest.JobOf(ask("gpt"), `"id":"first"`))
	r.do(404, "POST /v1/jobs", weirtest.JobOf(ask("none")))
	r.do(413, "POST /v1/jobs", weirtest.JobOf(ask("gpt"), `"metadata":{"a":"`+strings.Repeat("x", 17<<10)+`"}`))
	r.do(503, "POST /v1/jobs", weirtest.JobOf(ask("scarce"), `"max_wait_seconds":0`))
	r.do(403, "POST /v1/jobs", weirtest.JobOf(ask("gpt"), `"user":"ann","plan":"gold"`))
	r.as("small").do(429, "POST /v1/jobs", weirtest.JobOf(ask("gpt"), `"max_wait_seconds":0`))
	for _, field := range []string{`"colour":"red"`, `"id":"a b"`, `"priority":"urgent"`, `"max_wait_seconds":-1`, `"endpoint":"/v1/images"`} {
		r.malformed("POST /v1/jobs", weirtest.JobOf(ask("gpt"), field))
	}
	for _, request := range []string{"GET /v1/jobs?limit=101", "GET /v1/jobs?status=done", "GET /v1/jobs/first?wait=-1", "POST /v1/jobs/first/cancel?status=failed", "GET /v1/wait"} {
		r.malformed(request, "")
	}
	for _, request := range []string{"GET /v1/jobs/none", "DELETE /v1/jobs/none", "POST /v1/jobs/none/cancel", "GET /v1/jobs/none/events", "GET /v1/models/none", "GET /v1/wait?model=none"} {
		r.do(404, request, "")
	}
	for _, request := range []string{
		"/v1/wait?model=scarce&priority=batch&tokens=1500&user=ann&plan=pro", "/v1/usage", "/v1/usage?user=ann&plan=trial", "/v1/models", "/v1/models/vendor/claude",
	} {
		r.do(200, "GET "+request, "")
	}
}

func (r referee) upload(status int, purpose string, requests ...string) string {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	_ = form.WriteField("purpose", purpose)
	_ = form.WriteField("expires_after[anchor]", "created_at")
	_ = form.WriteField("expires_after[seconds]", "3600")
	file, _ := form.CreateFormFile("file", "requests.jsonl")
	for i, request := range requests {
		fmt.Fprintf(file, `{"custom_id":"r%d","body":%s}`+"\n", i, request)
	}
	_ = form.Close()
	return r.do(status, "POST /v1/files", body.String(), "Content-Type", form.FormDataContentType()).Get("id").Str
}

func batches(r referee) {
	create := func(status int, file, more string) string {
		return "/v1/batches/" + r.do(status, "POST /v1/batches", fmt.Sprintf(`{"input_file_id":%q,"endpoint":"/v1/chat/completions"%s}`, file, more)).Get("id").Str
	}
	r.do(200, "GET /v1/files", "")
	r.do(200, "GET /v1/batches", "")
	file := r.upload(200, "batch", ask("chat"), ask("refusing"))
	done := create(200, file, `,"completion_window":"24h","metadata":{"night":"1"},"output_expires_after":{"anchor":"created_at","seconds":3600}`)
	output := r.await("GET "+done, "status", "completed").Get("output_file_id").Str
	r.do(200, "GET /v1/files/"+output, "")
	r.do(200, "GET /v1/files/"+output+"/content", "")
	r.do(409, "POST "+done+"/cancel", "")
	r.await("GET "+create(200, r.upload(200, "batch", ask("none")), ""), "status", "failed")
	messages := r.do(200, "POST /v1/batches", fmt.Sprintf(`{"input_file_id":%q,"endpoint":"/v1/messages"}`, r.upload(200, "batch", ask("vendor/claude"))))
	r.await("GET /v1/batches/"+messages.Get("id").Str, "request_counts.completed", "1")
	paused(r, func() {
		held := create(200, file, "")
		r.await("GET "+held, "status", "in_progress")
		r.do(200, "POST "+held+"/cancel", "")
		r.await("GET "+held, "status", "cancelled")
	})
	r.do(200, "GET /v1/batches?order=asc&after="+r.do(200, "GET /v1/batches?limit=1&order=asc", "").Get("last_id").Str, "")
	r.do(200, "GET /v1/files?purpose=batch&limit=1&order=asc&after="+file, "")
	r.do(200, "DELETE /v1/files/"+file, "")

	create(404, file, "")
	r.upload(400, "fine-tune", ask("chat"))
	r.malformed("POST /v1/batches", `{"endpoint":"/v1/chat/completions"}`)
	r.malformed("GET /v1/batches?limit=101", "")
	r.malformed("GET /v1/files?order=up", "")
	for _, request := range []string{"GET /v1/files/none", "DELETE /v1/files/none", "GET /v1/files/none/content", "GET /v1/batches/none", "POST /v1/batches/none/cancel"} {
		r.do(404, request, "")
	}
}
