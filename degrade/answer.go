package degrade

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/providers"
)

// preface tells an end user what no header or field can.
const preface = "No model is available to answer right now."

// Answer is an answer that no model wrote. It has the shape that the endpoint's SDKs expect, and shows
// what it is by its model, weir-retrieved or weir-template, its [Label], and a usage of zero.
type Answer struct {
	Endpoint providers.Endpoint
	ID       string // of the job or live call
	At       time.Time
	Step     Steps // Retrieved or Template
	Template string
	Passages []string
}

func (a Answer) text() string {
	if a.Step == Retrieved {
		return quote(preface + " These passages may help:\n\n" + strings.Join(a.Passages, "\n\n"))
	}
	return quote(cmp.Or(a.Template, preface))
}

// Model is the name that stands where a model's would.
func (a Answer) Model() string { return "weir-" + a.Step.String() }

func (a Answer) label() Label { return Label{Steps: a.Step, Model: a.Model()} }

// Body is the answer to a request that is not streamed.
func (a Answer) Body() []byte {
	var body string
	switch text := a.text(); a.Endpoint {
	case providers.Messages:
		body = a.message(textBlock(text), `"end_turn"`)
	case providers.Responses:
		body = a.response("completed", a.item("completed", outputText(text)))
	default:
		body = a.completion("chat.completion", `"message":{"role":"assistant","content":`+text+`,"refusal":null},"finish_reason":"stop"`, chatUsage)
	}
	return a.label().Body([]byte(body))
}

// Events is the whole stream of server-sent events for a request that is.
func (a Answer) Events() []byte {
	var sse []byte
	switch text := a.text(); a.Endpoint {
	case providers.Messages:
		sse = a.messageEvents(text)
	case providers.Responses:
		sse = a.responseEvents(text)
	default:
		sse = fmt.Appendf(nil, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n",
			a.completion("chat.completion.chunk", `"delta":{"role":"assistant","content":`+text+`},"finish_reason":null`, "null"),
			a.completion("chat.completion.chunk", `"delta":{},"finish_reason":"stop"`, chatUsage))
	}
	sse, _ = a.label().Events(sse)
	return sse
}

func (a Answer) identity(prefix string) string {
	return `"id":` + quote(prefix+a.ID) + `,"model":` + quote(a.Model())
}

const chatUsage = `{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`

func (a Answer) completion(object, choice, usage string) string {
	return fmt.Sprintf(`{%s,"object":%q,"created":%d,"choices":[{"index":0,%s,"logprobs":null}],"usage":%s}`,
		a.identity("chatcmpl-weir-"), object, a.At.Unix(), choice, usage)
}

func textBlock(text string) string { return `{"type":"text","text":` + text + `}` }

func (a Answer) message(content, stopReason string) string {
	return fmt.Sprintf(`{%s,"type":"message","role":"assistant","content":[%s],"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}`,
		a.identity("msg_weir_"), content, stopReason)
}

func (a Answer) messageEvents(text string) (sse []byte) {
	for _, e := range [][2]string{
		{"message_start", `,"message":` + a.message("", "null")},
		{"content_block_start", `,"index":0,"content_block":` + textBlock(`""`)},
		{"content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":` + text + `}`},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":0}`},
		{"message_stop", ""},
	} {
		sse = appendEvent(sse, e[0], e[1])
	}
	return sse
}

func appendEvent(sse []byte, name, members string) []byte {
	return fmt.Appendf(sse, "event: %s\ndata: {\"type\":%q%s}\n\n", name, name, members)
}

func outputText(text string) string {
	return `{"type":"output_text","text":` + text + `,"annotations":[],"logprobs":[]}`
}

func (a Answer) itemID() string { return quote("msg_weir_" + a.ID) }

func (a Answer) item(status, content string) string {
	return fmt.Sprintf(`{"id":%s,"type":"message","role":"assistant","status":%q,"content":[%s]}`, a.itemID(), status, content)
}

func (a Answer) response(status, output string) string {
	return fmt.Sprintf(`{%s,"object":"response","created_at":%d,"status":%q,"output":[%s],"error":null,"incomplete_details":null,`+
		`"instructions":null,"metadata":{},"tools":[],"tool_choice":"none","parallel_tool_calls":false,"temperature":null,"top_p":null,"store":false,`+
		`"usage":{"input_tokens":0,"input_tokens_details":{"cached_tokens":0},"output_tokens":0,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":0}}`,
		a.identity("resp_weir_"), a.At.Unix(), status, output)
}

func (a Answer) responseEvents(text string) (sse []byte) {
	place := `"item_id":` + a.itemID() + `,"output_index":0,"content_index":0,`
	item := a.item("completed", outputText(text))
	for i, e := range [][2]string{
		{"created", `"response":` + a.response("in_progress", "")},
		{"output_item.added", `"output_index":0,"item":` + a.item("in_progress", "")},
		{"content_part.added", place + `"part":` + outputText(`""`)},
		{"output_text.delta", place + `"logprobs":[],"delta":` + text},
		{"output_text.done", place + `"logprobs":[],"text":` + text},
		{"content_part.done", place + `"part":` + outputText(text)},
		{"output_item.done", `"output_index":0,"item":` + item},
		{"completed", `"response":` + a.response("completed", item)},
	} {
		sse = appendEvent(sse, "response."+e[0], fmt.Sprintf(`,"sequence_number":%d,%s`, i, e[1]))
	}
	return sse
}
