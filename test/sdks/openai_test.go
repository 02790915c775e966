package sdks_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// The SDK takes schemas as untyped maps.
func citySchema() map[string]any {
	return map[string]any{
		"type": "object", "properties": map[string]any{"city": map[string]any{"type": "string"}},
		"required": []string{"city"}, "additionalProperties": false,
	}
}

func chat(prompt string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: "chat", Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief."), openai.UserMessage(prompt)},
	}
}

// complete gets an answer in one piece, or puts it together from a stream.
func complete(t *testing.T, client *openai.Client, params openai.ChatCompletionNewParams, streamed bool) (*openai.ChatCompletion, error) {
	if !streamed {
		return client.Chat.Completions.New(t.Context(), params)
	}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	var all openai.ChatCompletionAccumulator
	for stream.Next() {
		if !all.AddChunk(stream.Current()) {
			t.Errorf("the SDK could not use %s", stream.Current().RawJSON())
		}
	}
	return &all.ChatCompletion, stream.Err()
}

func wantRefused(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || (refusal.StatusCode != http.StatusBadRequest && !strings.Contains(refusal.Message, "has no /v1/embeddings")) || refusal.Message == "" {
		t.Errorf("got %v, want a refusal that says why", err)
	}
}

func TestOpenAIGo(t *testing.T) {
	t.Parallel()
	for _, v := range vendors() {
		t.Run(string(v.Type), func(t *testing.T) {
			t.Parallel()
			weir, provider := v.serve(t)
			client := clientOf(weir)
			for _, streamed := range []bool{false, true} {
				got, err := complete(t, client, chat("[out:3]Hello"), streamed)
				must(t, err)
				equal(t, "text", got.Choices[0].Message.Content, "The old dam")
				equal(t, "finish", got.Choices[0].FinishReason, "stop")
				equal(t, "usage", got.Usage.CompletionTokens, 3)

				toolLoop(t, client, chat("[tools:2]Weather?"), streamed)
				if v.Thinks {
					params := chat("[think:20][tools:2]Weather?")
					params.ReasoningEffort = openai.ReasoningEffortHigh
					toolLoop(t, client, params, streamed)
				}

				params := chat("Where?")
				params.ResponseFormat.OfJSONSchema = &openai.ResponseFormatJSONSchemaParam{
					JSONSchema: openai.ResponseFormatJSONSchemaJSONSchemaParam{Name: "place", Strict: openai.Bool(true), Schema: citySchema()},
				}
				if got, err = complete(t, client, params, streamed); v.NoSchema {
					wantRefused(t, err)
				} else {
					must(t, err)
					equal(t, "JSON", got.Choices[0].Message.Content, cityJSON)
				}
			}

			params := chat("Look.")
			params.Messages[1] = openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.TextContentPart("Look."), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: pixel}),
			})
			if got, err := complete(t, client, params, false); v.NoImages {
				wantRefused(t, err)
			} else {
				must(t, err)
				equal(t, "the image is counted", got.Usage.PromptTokens > 250, true)
				equal(t, "the image is sent", strings.Contains(provider.Requests()[0].Body, pixel[22:]), true)
			}

			vectors, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{
				Model: "chat", Dimensions: openai.Int(6), Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b", "a"}},
			})
			if v.NoEmbeddings {
				wantRefused(t, err)
				return
			}
			must(t, err)
			equal(t, "same input", [6]float64(vectors.Data[0].Embedding), [6]float64(vectors.Data[2].Embedding))
			equal(t, "other input", vectors.Data[0].Embedding[0] == vectors.Data[1].Embedding[0], false)
		})
	}
}

func toolLoop(t *testing.T, client *openai.Client, params openai.ChatCompletionNewParams, streamed bool) {
	t.Helper()
	params.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: citySchema()})}
	got, err := complete(t, client, params, streamed)
	must(t, err)
	turn := got.Choices[0]
	equal(t, "finish", turn.FinishReason, "tool_calls")
	equal(t, "calls", len(turn.Message.ToolCalls), 2)
	params.Messages = append(params.Messages, turn.Message.ToParam())
	for _, call := range turn.Message.ToolCalls {
		equal(t, "call", call.Function.Name+call.Function.Arguments, "weather"+cityJSON)
		params.Messages = append(params.Messages, openai.ToolMessage("sunny", call.ID))
	}
	got, err = complete(t, client, params, streamed)
	must(t, err)
	equal(t, "last finish", got.Choices[0].FinishReason, "stop")
	equal(t, "last text", strings.HasPrefix(got.Choices[0].Message.Content, "The old dam"), true)
}

func TestModels(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	client := clientOf(weirtest.Serve(t, `
providers: {sim: {type: openai, base_url: "`+provider.URL+`", keys: [{secret: sim-key}]}}
models: {org/small: {provider: sim}, large: {provider: sim}}
routes: {chat: {models: [large]}}
plans: {free: {routes: [chat, org/small]}}
tenants: {acme: {key: acme-key, plan: free}}`))
	page, err := client.Models.List(t.Context())
	must(t, err)
	var names string
	for _, m := range page.Data {
		names += m.ID + " "
	}
	equal(t, "listed", names, "chat org/small ")
	small, err := client.Models.Get(t.Context(), "org/small")
	must(t, err)
	equal(t, "owner", small.OwnedBy, "sim")
	_, err = client.Models.Get(t.Context(), "large")
	refusal, ok := errors.AsType[*openai.Error](err)
	equal(t, "a model outside the plan is unknown", ok && refusal.Code == "model_not_found", true)
}

func TestThreadsAskForMoreThanTheQuota(t *testing.T) {
	t.Parallel()
	// Each call costs 300 tokens. Scaled down, the excess is three seconds of refill, not thirty.
	const threads, each, cost = 100, 3, 300
	tpm := threads * each * cost * 100 / 105
	if *full {
		tpm = threads * each * cost * 100 / 150
	}
	provider := weirtest.NewProvider(t, sim.Config{Limits: sim.Limits{TPM: tpm}, Latency: sim.Latency{Base: 200 * time.Millisecond}})
	client := clientOf(weirtest.Serve(t, provider.Config("")+tenants))
	params := chat(sim.Prompt(100, 50))
	params.MaxTokens = openai.Int(cost)
	began := time.Now()
	var all sync.WaitGroup
	for thread := range threads {
		all.Go(func() {
			for range each {
				if _, err := complete(t, client, params, thread%2 == 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	stats := provider.Stats()
	t.Logf("%d calls in %s used %.1f%% of the quota", stats.Calls, time.Since(began), 100*stats.QuotaUsed)
	equal(t, "429s", stats.RateLimited, 0)
	equal(t, "calls", stats.Calls, threads*each)
}
