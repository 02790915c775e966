package degrade_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/jobs"
)

func TestPassagesAndTheTemplateNeedNoModel(t *testing.T) {
	r := setup{big: oneADay, steps: template + "retrieved: {}"}.start(t)
	r.want(r.call(hello(passages)), "big")
	got := r.call(hello(passages))
	if r.want(got, "weir-retrieved", "retrieved"); !strings.HasSuffix(got.Get("choices.0.message.content").Str, "First passage.\n\nSecond passage.") {
		t.Errorf("got %s", got.Body)
	}
	r.want(r.call(hello(streamed)), "weir-template", "template")
	r.wantError(r.call(hello(), "Weir-Degrade", "retrieved"), http.StatusServiceUnavailable, "wait_too_long")
	r.wantError(r.call(hello(`"response_format":{"type":"json_object"}`), "Weir-Degrade", "template"), http.StatusServiceUnavailable, "wait_too_long")

	for step, fields := range map[string]string{
		"retrieved": `"priority":"interactive","retrieved":["A passage."]`,
		"template":  `"degrade":"template","max_wait_seconds":30`,
	} {
		job := r.Await(r.Submit(hello(), fields).ID)
		text := gjson.GetBytes(job.Response, "choices.0.message.content").Str
		if job.Status != jobs.Completed || !slices.Equal(job.Degraded, []string{step}) || job.ServedBy.Model != "weir-"+step ||
			!strings.HasSuffix(text, map[string]string{"retrieved": "A passage.", "template": "Busy."}[step]) {
			t.Errorf("got %s", job.JSON())
		}
	}
	if sent := r.provider.Requests(); len(sent) != 1 || strings.Contains(sent[0].Body, "passage") {
		t.Errorf("the provider got %v", sent)
	}
}

func TestAJobThatTakesTheTemplateNeedsNoRoomAndShedsNothing(t *testing.T) {
	r := setup{big: oneADay, steps: template, more: "queue: {max_jobs: 1, job_wait: 7d}"}.start(t)
	r.want(r.call(hello()), "big")
	waiting := r.Submit(hello(), `"priority":"standard"`)
	for _, fields := range []string{`"priority":"standard","degrade":"template"`, `"priority":"interactive","max_wait_seconds":30`} {
		if job := r.Await(r.Submit(hello(), fields).ID); len(job.Degraded) != 1 || job.Degraded[0] != "template" {
			t.Errorf("%s: got %s, want the template", fields, job.JSON())
		}
	}
	if got := r.Do(http.MethodGet, "/v1/jobs/"+waiting.ID, ""); got.Get("status").Str != "queued" {
		t.Errorf("the waiting job is now %s", got.Body)
	}
}

func TestAPlanThatRejectsIsNotSoftened(t *testing.T) {
	r := setup{steps: template, more: `
plans: {free: {limits: {rpd: 1}, on_limit: reject, upgrade: Go Pro.}}
tenants: {acme: {key: acme-key, plan: free}}`}.start(t)
	r.Client = r.As("acme-key")
	r.want(r.call(hello()), "big")
	r.wantError(r.call(hello()), http.StatusTooManyRequests, "Go Pro.")
	r.wantError(r.call(hello(), "Prefer", "respond-async"), http.StatusTooManyRequests, "Go Pro.")
}

func TestTheOfficialSDKsReadTheTemplate(t *testing.T) {
	r := setup{big: oneADay, steps: template}.start(t)
	r.want(r.call(hello()), "big")
	ctx := t.Context()
	check := func(what string, err error, text func() string) {
		if err != nil || text() != "Busy." {
			t.Errorf("%s: no template (%v)", what, err)
		}
	}

	client := openai.NewClient(option.WithBaseURL(r.URL+"/v1"), option.WithAPIKey("none"), option.WithHTTPClient(r.HTTP))
	chat := openai.ChatCompletionNewParams{Model: "chat", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")}}
	completion, err := client.Chat.Completions.New(ctx, chat)
	check("chat", err, func() string { return completion.Choices[0].Message.Content })
	var folded openai.ChatCompletionAccumulator
	chunks := client.Chat.Completions.NewStreaming(ctx, chat)
	for chunks.Next() {
		folded.AddChunk(chunks.Current())
	}
	check("streamed chat", chunks.Err(), func() string { return folded.Choices[0].Message.Content })

	input := responses.ResponseNewParams{Model: "chat", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hello")}}
	response, err := client.Responses.New(ctx, input)
	check("responses", err, func() string { return response.OutputText() })
	var last responses.ResponseStreamEventUnion
	events := client.Responses.NewStreaming(ctx, input)
	for events.Next() {
		last = events.Current()
	}
	check("streamed responses", events.Err(), last.Response.OutputText)

	claude := anthropic.NewClient(anthropicoption.WithBaseURL(r.URL), anthropicoption.WithAPIKey("none"), anthropicoption.WithHTTPClient(r.HTTP))
	ask := anthropic.MessageNewParams{Model: "chat", MaxTokens: 50, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello"))}}
	message, err := claude.Messages.New(ctx, ask)
	check("messages", err, func() string { return message.Content[0].Text })
	var whole anthropic.Message
	parts := claude.Messages.NewStreaming(ctx, ask)
	for parts.Next() {
		if err := whole.Accumulate(parts.Current()); err != nil {
			t.Error(err)
		}
	}
	check("streamed messages", parts.Err(), func() string { return whole.Content[0].Text })
}
