package sim_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/weir/weir/internal/sim"
)

func serve(t *testing.T, cfg sim.Config) (*sim.Server, string) {
	cfg.Keys = map[string]string{"key": "a", "other": "b"}
	provider := sim.New(cfg)
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	return provider, server.URL + cfg.Type.BasePath()
}

func openAIClient(t *testing.T, vendor sim.Type) (*sim.Server, openai.Client) {
	provider, url := serve(t, sim.Config{Type: vendor})
	url += map[sim.Type]string{sim.Azure: "/openai/v1", sim.Gemini: "/v1beta/openai"}[vendor]
	return provider, openai.NewClient(option.WithBaseURL(url), option.WithAPIKey("key"), option.WithMaxRetries(0))
}

// The SDKs take schemas as untyped maps.
func cityProperties() map[string]any { return map[string]any{"city": map[string]any{"type": "string"}} }

func citySchema() map[string]any {
	return map[string]any{"type": "object", "properties": cityProperties()}
}

const cityArgs = `{"city":"river"}`

func TestOpenAISDKToolLoop(t *testing.T) {
	for _, vendor := range sim.Types() {
		if vendor == sim.Anthropic {
			continue
		}
		t.Run(string(vendor), func(t *testing.T) {
			provider, client := openAIClient(t, vendor)
			params := openai.ChatCompletionNewParams{
				Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("[tools:2]" + sim.Prompt(50, 30))},
				Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: citySchema()})},
			}
			streamed := params
			if vendor != sim.Mistral {
				streamed.StreamOptions.IncludeUsage = openai.Bool(true)
			}
			stream := client.Chat.Completions.NewStreaming(t.Context(), streamed)
			var all openai.ChatCompletionAccumulator
			for stream.Next() {
				if chunk := stream.Current(); chunk.ID != "" {
					all.AddChunk(chunk)
				}
			}
			must(t, stream.Err())
			equal(t, "finish", all.Choices[0].FinishReason, "tool_calls")
			equal(t, "usage", int(all.Usage.CompletionTokens), provider.Stats().OutputTokens)
			equal(t, "calls", len(all.Choices[0].Message.ToolCalls), 2)
			params.Messages = append(params.Messages, all.Choices[0].Message.ToParam())
			for _, call := range all.Choices[0].Message.ToolCalls {
				equal(t, "arguments", call.Function.Arguments, cityArgs)
				params.Messages = append(params.Messages, openai.ToolMessage("sunny", call.ID))
			}
			params.MaxTokens = openai.Int(3)
			got, err := client.Chat.Completions.New(t.Context(), params)
			must(t, err)
			equal(t, "text", got.Choices[0].Message.Content, "The old dam")
			equal(t, "finish", got.Choices[0].FinishReason, "length")
		})
	}
}

func TestOpenAISDKChoicesEmbeddingsAndErrors(t *testing.T) {
	provider, client := openAIClient(t, sim.OpenAI)
	params := openai.ChatCompletionNewParams{Model: "m", N: openai.Int(3), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(sim.Prompt(9, 5))}}
	got, err := client.Chat.Completions.New(t.Context(), params)
	must(t, err)
	equal(t, "choices", len(got.Choices), 3)
	equal(t, "output", got.Usage.CompletionTokens, 15)

	vectors, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{
		Model: "e", Dimensions: openai.Int(6), Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "b", "a"}},
	})
	must(t, err)
	equal(t, "same input", [6]float64(vectors.Data[0].Embedding), [6]float64(vectors.Data[2].Embedding))
	encoded := caller{Server: provider, key: "key"}.post("/v1/embeddings", `{"model":"e","input":"a","dimensions":6,"encoding_format":"base64"}`)
	equal(t, "base64 length", len(encoded.get("data.0.embedding").Str), 32)

	provider.Inject(sim.Fault{Kind: sim.RateLimit, Calls: 1}, sim.Fault{Kind: sim.ErrorBeforeContent})
	_, err = client.Chat.Completions.New(t.Context(), params)
	refused, ok := errors.AsType[*openai.Error](err)
	equal(t, "rate limited", ok && refused.Code == "rate_limit_exceeded", true)
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		equal(t, "content", stream.Current().Choices[0].Delta.Content, "")
	}
	equal(t, "stream failed", stream.Err() != nil, true)
}

func TestOpenAISDKResponses(t *testing.T) {
	_, client := openAIClient(t, sim.OpenAI)
	params := responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("[think:7]" + sim.Prompt(100, 20))}}
	first, err := client.Responses.New(t.Context(), params)
	must(t, err)
	equal(t, "output", first.Usage.OutputTokens, 27)

	params.PreviousResponseID = openai.String(first.ID)
	stream := client.Responses.NewStreaming(t.Context(), params)
	var (
		text string
		last responses.Response
	)
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			text += event.AsResponseOutputTextDelta().Delta
		case "response.completed":
			last = event.AsResponseCompleted().Response
		}
	}
	must(t, stream.Err())
	equal(t, "text", text, first.OutputText())
	equal(t, "input with history", last.Usage.InputTokens, 100+20+4+100)

	_, err = client.Responses.New(t.Context(), params, option.WithAPIKey("other"))
	refused, ok := errors.AsType[*openai.Error](err)
	equal(t, "unknown to another account", ok && refused.Code == "previous_response_not_found", true)
}

func TestAnthropicSDK(t *testing.T) {
	provider, url := serve(t, sim.Config{Type: sim.Anthropic, Limits: sim.Limits{ITPM: 100_000}})
	client := anthropic.NewClient(anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey("key"), anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{
		Model: "claude-opus-4-6", MaxTokens: 2000,
		System:   []anthropic.TextBlockParam{{Text: sim.Prompt(2000, 1), CacheControl: anthropic.NewCacheControlEphemeralParam()}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(sim.Prompt(40, 3)), anthropic.NewImageBlockBase64("image/png", "AAAA"))},
		Tools:    []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "weather", InputSchema: anthropic.ToolInputSchemaParam{Properties: cityProperties()}}}},
		Thinking: anthropic.ThinkingConfigParamUnion{OfAdaptive: &anthropic.ThinkingConfigAdaptiveParam{}},
	}
	stream := client.Messages.NewStreaming(t.Context(), params)
	var first anthropic.Message
	for stream.Next() {
		must(t, first.Accumulate(stream.Current()))
	}
	must(t, stream.Err())
	equal(t, "stop", first.StopReason, anthropic.StopReasonToolUse)
	equal(t, "input", string(first.Content[1].Input), cityArgs)
	within(t, "cache write", float64(first.Usage.CacheCreationInputTokens), 2000, 2100)

	turn := first.ToParam()
	params.Messages = append(params.Messages, turn, anthropic.NewUserMessage(anthropic.NewToolResultBlock(first.Content[1].ID, "sunny", false)))
	second, err := client.Messages.New(t.Context(), params)
	must(t, err)
	equal(t, "text", second.Content[1].Text, "The old dam")
	equal(t, "cache read", second.Usage.CacheReadInputTokens, first.Usage.CacheCreationInputTokens)
	stats := provider.Stats()
	equal(t, "charged", int(stats.Limits[0].Charged), stats.InputTokens-stats.CachedTokens)

	turn.OfAssistant.Content[0].OfThinking.Thinking += "!"
	_, err = client.Messages.New(t.Context(), params)
	refused, ok := errors.AsType[*anthropic.Error](err)
	equal(t, "changed thinking is refused", ok && refused.StatusCode == http.StatusBadRequest, true)

	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: params.Model, Messages: params.Messages[:1]})
	must(t, err)
	equal(t, "count", count.InputTokens, 40+765)
}

func TestGeminiSDK(t *testing.T) {
	provider, url := serve(t, sim.Config{Type: sim.Gemini})
	client, err := genai.NewClient(t.Context(), &genai.ClientConfig{APIKey: "key", Backend: genai.BackendGeminiAPI, HTTPOptions: genai.HTTPOptions{BaseURL: url}})
	must(t, err)
	const model = "gemini-3-pro"
	contents := genai.Text(sim.Prompt(40, 9))
	config := &genai.GenerateContentConfig{
		SystemInstruction: genai.NewContentFromText("Be brief.", genai.RoleUser),
		Tools:             []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "weather", ParametersJsonSchema: citySchema()}}}},
		ThinkingConfig:    &genai.ThinkingConfig{IncludeThoughts: true},
	}
	first, err := client.Models.GenerateContent(t.Context(), model, contents, config)
	must(t, err)
	equal(t, "call", first.FunctionCalls()[0].Name, "weather")

	turn := first.Candidates[0].Content
	contents = append(contents, turn, genai.NewContentFromFunctionResponse("weather", map[string]any{"sky": "clear"}, genai.RoleUser))
	var (
		text string
		last *genai.GenerateContentResponse
	)
	for chunk, err := range client.Models.GenerateContentStream(t.Context(), model, contents, config) {
		must(t, err)
		text, last = text+chunk.Text(), chunk
	}
	equal(t, "text", text, "The old dam let the bay run low but")
	equal(t, "finish", last.Candidates[0].FinishReason, genai.FinishReasonStop)
	equal(t, "output", last.UsageMetadata.CandidatesTokenCount, 9)

	turn.Parts[1].ThoughtSignature = nil
	_, err = client.Models.GenerateContent(t.Context(), model, contents, config)
	refused, ok := errors.AsType[genai.APIError](err)
	equal(t, "unsigned call is refused", ok && refused.Status == "INVALID_ARGUMENT", true)

	vectors, err := client.Models.EmbedContent(t.Context(), "e", genai.Text("a"), &genai.EmbedContentConfig{OutputDimensionality: genai.Ptr[int32](6)})
	must(t, err)
	equal(t, "dimensions", len(vectors.Embeddings[0].Values), 6)

	provider.Inject(sim.Fault{Kind: sim.ErrorAfterContent})
	for _, chunkErr := range client.Models.GenerateContentStream(t.Context(), model, contents[:1], nil) {
		err = errors.Join(err, chunkErr)
	}
	refused, ok = errors.AsType[genai.APIError](err)
	equal(t, "stream failed", ok && refused.Status == "UNAVAILABLE", true)
}
