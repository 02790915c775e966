package jobs

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Text is what the model said to the reader, whichever endpoint the job went to. It is empty for a
// response with no such text, such as embeddings or tool calls alone.
func (j Job) Text() string {
	response := gjson.ParseBytes(j.Response)
	var parts []string
	add := func(holder gjson.Result) {
		// Chat has a string here, and the other endpoints a list of typed parts.
		for _, part := range holder.Get("content").Array() {
			if part.Type == gjson.String {
				parts = append(parts, part.Str)
			} else if text := part.Get("text").Str + part.Get("refusal").Str; text != "" && part.Get("type").Str != "reasoning_text" {
				parts = append(parts, text)
			}
		}
	}
	message := response.Get("choices.0.message")
	add(message)
	add(response)
	for _, item := range response.Get("output").Array() {
		add(item)
	}
	return strings.Join(parts, "") + message.Get("refusal").Str
}
