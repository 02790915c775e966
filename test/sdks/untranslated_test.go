package sdks_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestAnthropicGo(t *testing.T) {
	t.Parallel()
	weir, provider := vendor{Type: sim.Anthropic, Upstream: "claude-opus-4-6"}.serve(t)
	client := anthropic.NewClient(option.WithBaseURL(weir.URL), option.WithAPIKey(tenantKey), option.WithHTTPClient(weir.HTTP))
	params := anthropic.MessageNewParams{
		Model: "chat", MaxTokens: 2000,
		System:   []anthropic.TextBlockParam{{Text: sim.Prompt(2000, 1), CacheControl: anthropic.NewCacheControlEphemeralParam()}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(sim.Prompt(40, 3)))},
		Tools:    []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "weather", InputSchema: anthropic.ToolInputSchemaParam{Properties: citySchema()["properties"]}}}},
		Thinking: anthropic.ThinkingConfigParamUnion{OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{}},
	}
	accumulate := func() (anthropic.Message, error) {
		var message anthropic.Message
		stream := client.Messages.NewStreaming(t.Context(), params, option.WithHeader("anthropic-beta", "some-beta"))
		for stream.Next() {
			must(t, message.Accumulate(stream.Current()))
		}
		return message, stream.Err()
	}
	first, err := accumulate()
	must(t, err)
	equal(t, "tool input", string(first.Content[1].Input), cityJSON)
	equal(t, "beta header", provider.Requests()[0].Header.Get("Anthropic-Beta"), "some-beta")

	params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(first.Content[1].ID, "sunny", false)))
	second, err := client.Messages.New(t.Context(), params)
	must(t, err)
	equal(t, "text", second.Content[1].Text, "The old dam")
	equal(t, "the cache is read", second.Usage.CacheReadInputTokens >= 2000, true)

	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "chat", Messages: params.Messages[:1]})
	must(t, err)
	equal(t, "count", count.InputTokens, 40)

	provider.Inject(sim.Fault{Kind: sim.Cut, Calls: 1}, sim.Fault{Kind: sim.BadRequest, Calls: 1})
	_, err = accumulate()
	equal(t, "a cut stream is an error", err != nil, true)
	wantError := func(status int, kind string, more ...option.RequestOption) {
		t.Helper()
		_, err := client.Messages.New(t.Context(), params, more...)
		refusal, ok := errors.AsType[*anthropic.Error](err)
		if !ok || refusal.StatusCode != status || gjson.Get(refusal.RawJSON(), "[type,error.type]").Raw != `["error","`+kind+`"]` {
			t.Errorf("got %v, want %d %s", err, status, kind)
		}
	}
	wantError(http.StatusBadRequest, "invalid_request_error")
	wantError(http.StatusUnauthorized, "authentication_error", option.WithAPIKey("wrong"))
	wantError(http.StatusNotFound, "not_found_error", option.WithJSONSet("model", "other"))
}

func respond(prompt, previous string) responses.ResponseNewParams {
	params := responses.ResponseNewParams{Model: "chat", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(prompt)}}
	if previous != "" {
		params.PreviousResponseID = openai.String(previous)
	}
	return params
}

func TestPreviousResponsePinsItsAccount(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{Keys: map[string]string{"key-a": "a", "key-b": "b"}})
	cluster := weirtest.NewCluster(t, fmt.Sprintf(`
providers: {sim: {type: openai, base_url: %q, keys: [{secret: key-a}, {secret: key-b, account: b}]}}
models: {chat: {provider: sim, limits: {rpd: 100}, accounts: {b: {limits: {rpd: 100}}}}}
`, provider.URL)+tenants)
	weir := cluster.Serve()
	client := clientOf(weir)
	var previous string
	for turn := range 3 {
		got, err := client.Responses.New(t.Context(), respond(sim.Prompt(100, 20), previous))
		must(t, err)
		equal(t, "input with history", got.Usage.InputTokens, int64(100+turn*124))
		stream := client.Responses.NewStreaming(t.Context(), respond(sim.Prompt(100, 20), previous))
		var text string
		for stream.Next() {
			if event := stream.Current(); event.Type == "response.output_text.delta" {
				text += event.AsResponseOutputTextDelta().Delta
			} else if event.Type == "response.completed" {
				previous = event.AsResponseCompleted().Response.ID
			}
		}
		must(t, stream.Err())
		equal(t, "streamed text", text, got.OutputText())
	}
	equal(t, "calls", provider.Stats().Calls, 6)

	weir.Stop(0)
	client = clientOf(cluster.Serve())
	for range 2 {
		_, err := client.Responses.New(t.Context(), respond("After a restart", previous))
		must(t, err)
	}
	_, err := client.Responses.New(t.Context(), respond("Hello", "resp_unknown"))
	refusal, ok := errors.AsType[*openai.Error](err)
	equal(t, "an unknown id is the provider's error", ok && refusal.Code == "previous_response_not_found", true)
}

func TestStoredHistoryIsCounted(t *testing.T) {
	t.Parallel()
	provider := weirtest.NewProvider(t, sim.Config{})
	client := clientOf(weirtest.Serve(t, provider.Config("limits: {tpm: 5000}")+tenants))
	first, err := client.Responses.New(t.Context(), respond(sim.Prompt(1000, 6000), ""))
	must(t, err)
	_, err = client.Responses.New(t.Context(), respond("And then?", first.ID))
	refusal, ok := errors.AsType[*openai.Error](err)
	equal(t, "the history is over the limit", ok && refusal.Code == "request_exceeds_limit", true)
	equal(t, "calls", provider.Stats().Calls, 1)
}

func TestUntranslatedCallNeedsAProviderThatSpeaksIt(t *testing.T) {
	t.Parallel()
	weir, provider := vendor{Type: sim.Gemini}.serve(t)
	_, err := clientOf(weir).Responses.New(t.Context(), respond("Hello", ""))
	wantRefused(t, err)
	equal(t, "calls", provider.Stats().Calls, 0)
}
