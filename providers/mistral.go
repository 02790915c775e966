package providers

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// mistralField copies a top-level field for Mistral, whose dialect is OpenAI's
// with other names and no tolerance for extra fields.
func mistralField(out *object, key, value gjson.Result) {
	switch name := key.Str; {
	case value.Type == gjson.Null || isIncidental(name):
	case name == "seed":
		out.set("random_seed", value.Raw)
	case name == "dimensions":
		out.set("output_dimension", value.Raw)
	default:
		out.keep(key, value)
	}
}

func mistralMessages(messages gjson.Result) string {
	left := messages.Get("#").Int()
	return editEach(messages, func(message gjson.Result) string {
		role := message.Get("role").Str
		out := edit(message, func(key string, value gjson.Result) string {
			switch {
			case key == "role" && isSystem(role):
				return `"system"`
			case key == "content":
				return withoutCacheControl(signed(message))
			case value.Type == gjson.Null, key == "name" && role != "tool",
				key == "refusal", key == "annotations", key == "reasoning_content", key == "cache_control":
				return ""
			}
			return withCallIDs(key, value, mistralCallID)
		})
		if left--; left == 0 && role == "assistant" {
			return with(gjson.Parse(out), "prefix", "true")
		}
		return out
	})
}

// mistralCallID maps any id to the nine letters and digits that Mistral insists on.
func mistralCallID(id string) string {
	if len(id) == 9 && !strings.ContainsFunc(id, func(r rune) bool { return !isAlphanumeric(r) }) {
		return id
	}
	return fmt.Sprintf("%09x", xxhash.Sum64String(bareCallID(id))>>28)
}

func isAlphanumeric(r rune) bool {
	return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// fromMistral rewrites an answer or a chunk where it differs from OpenAI's.
func fromMistral(src string) string {
	if !strings.Contains(src, "tool_calls") && !strings.Contains(src, "model_length") && strings.Count(src, "[") < 2 {
		return src
	}
	root := gjson.Parse(src)
	return with(root, "choices", editEach(root.Get("choices"), func(choice gjson.Result) string {
		return edit(choice, func(key string, value gjson.Result) string {
			switch {
			case key == "finish_reason" && value.Str == "model_length":
				return `"length"`
			case (key == "message" || key == "delta") && value.IsObject():
				return fromMistralMessage(value)
			}
			return value.Raw
		})
	}))
}

func fromMistralMessage(message gjson.Result) string {
	out := newObject(len(message.Raw))
	for key, value := range message.All() {
		switch {
		case key.Str == "content" && value.IsArray():
			var text, reasoning strings.Builder
			for part := range value.Values() {
				text.WriteString(part.Get("text").Str)
				for thought := range elements(part.Get("thinking")) {
					reasoning.WriteString(thought.Get("text").Str)
				}
			}
			out.set("content", quote(text.String()))
			if reasoning.Len() > 0 {
				out.set("reasoning_content", quote(reasoning.String()))
			}
		case key.Str == "tool_calls":
			// Mistral leaves out the type, without which OpenAI's SDKs reject a call.
			out.set(key.Str, editEach(value, func(call gjson.Result) string { return with(call, "type", `"function"`) }))
		default:
			out.keep(key, value)
		}
	}
	return view(out.bytes())
}
