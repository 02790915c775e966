package providers

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/rawjson"
)

// passThrough copies the request for a provider that speaks its dialect.
// Fields that it does not know go as they came.
func (a *attempt) passThrough() []byte {
	t, chat := a.target.Type, a.Endpoint == Chat
	asksUsage := chat && a.Needs.Has(Stream) && t != Mistral // Mistral always sends it
	streamOptions := `{"include_usage":true}`
	var outputCap, capName string

	out := newObject(len(a.request.Raw) + len(a.target.Upstream) + 64)
	for key, value := range rawjson.Members(a.request.Raw) {
		switch name := key.Str; {
		case name == "weir":
		case name == "model":
			out.set(name, quote(a.target.Upstream))
		case chat && name == "messages":
			out.set(name, a.portableMessages(value))
		case chat && name == "stream_options":
			if asksUsage && value.IsObject() {
				streamOptions = with(value, "include_usage", "true")
			}
		case chat && (name == "max_tokens" || name == "max_completion_tokens"):
			if value.Type != gjson.Null && (outputCap == "" || name == "max_completion_tokens") {
				outputCap, capName = value.Raw, name
			}
		case chat && t != Compatible && name == "cache_control":
		case chat && t != Compatible && name == "tools":
			out.set(name, withoutCacheControl(value))
		case t == Mistral:
			mistralField(&out, key, value)
		default:
			out.keep(key, value)
		}
	}
	if outputCap != "" {
		out.set(a.capField(capName), outputCap)
	}
	if asksUsage {
		out.set("stream_options", streamOptions)
	}
	return out.bytes()
}

// capField names the output cap as the model wants it. OpenAI's reasoning
// models refuse the older name; Ollama and DeepSeek ignore the newer one.
func (a *attempt) capField(given string) string {
	switch {
	case openAIReasoner(a.target.Upstream):
		return "max_completion_tokens"
	case a.target.Type == Compatible || a.target.Type == Mistral:
		return "max_tokens"
	}
	return given
}

// portableMessages removes from a conversation what only another provider
// understands. Most conversations have nothing of the kind and are not parsed.
func (a *attempt) portableMessages(messages gjson.Result) string {
	t := a.target.Type
	if t == Mistral {
		return mistralMessages(messages)
	}
	foreign := `"cache_control"` // which OpenRouter and Qwen do take
	if t == Compatible {
		foreign = `"developer"`
	}
	if !strings.Contains(messages.Raw, stateMark) && !strings.Contains(messages.Raw, foreign) {
		return messages.Raw
	}
	return editEach(messages, func(message gjson.Result) string {
		return edit(message, func(key string, value gjson.Result) string {
			switch {
			case t == Compatible && key == "role" && value.Str == "developer":
				return `"system"`
			case t != Compatible && key == "cache_control":
				return ""
			case t != Compatible && key == "content":
				return withoutCacheControl(value)
			}
			return withCallIDs(key, value, bareCallID)
		})
	})
}

// withCallIDs is a message's field with any tool call ids in it renamed.
func withCallIDs(key string, value gjson.Result, rename func(string) string) string {
	switch key {
	case "tool_call_id":
		return quote(rename(value.Str))
	case "tool_calls":
		return editEach(value, func(call gjson.Result) string { return with(call, "id", quote(rename(call.Get("id").Str))) })
	}
	return value.Raw
}

func withoutCacheControl(parts gjson.Result) string {
	if !strings.Contains(parts.Raw, `"cache_control"`) {
		return parts.Raw
	}
	return editEach(parts, func(part gjson.Result) string { return with(part, "cache_control", "") })
}
