package sim

import "fmt"

func (e *chat) opening(object string) string {
	return `{"id":"` + e.id("chatcmpl-") + `","object":"` + object + `","created":` + itoa(int(e.arrived.Unix())) + `,"model":` + quote(e.model)
}

func (e *chat) finishReason() string {
	return [...]string{finishStop: `"stop"`, finishLength: `"length"`, finishTools: `"tool_calls"`, finishFiltered: `"content_filter"`}[e.answer.finish]
}

// usage is the usage field with its leading comma.
func (e *chat) usage() string {
	if e.fault.Kind == NoUsage {
		return ""
	}
	var extra string
	if e.cfg.Type == DeepSeek {
		extra = `,"prompt_cache_hit_tokens":` + itoa(e.cacheRead) + `,"prompt_cache_miss_tokens":` + itoa(e.input-e.cacheRead)
	}
	return `,"usage":{"prompt_tokens":` + itoa(e.input) + `,"completion_tokens":` + itoa(e.answer.total) + `,"total_tokens":` + itoa(e.input+e.answer.total) +
		`,"prompt_tokens_details":{"cached_tokens":` + itoa(e.cacheRead) +
		`},"completion_tokens_details":{"reasoning_tokens":` + itoa(e.answer.thinking*e.choices) + `}` + extra + `}`
}

// callFields are a tool call's fields, without braces.
func (e *chat) callFields(index int, name, args string) string {
	id := e.id("call_") + "_" + itoa(index)
	if e.cfg.Type == Mistral {
		id = fmt.Sprintf("%07x%02x", e.serial, index) // nine letters or digits
	}
	return `"id":"` + id + `","type":"function","function":{"name":` + quote(name) + `,"arguments":` + quote(args) + `}`
}

// mistralThought is how Mistral carries reasoning: as a part of the content.
func mistralThought(text string) string {
	return `{"type":"thinking","thinking":[{"type":"text","text":` + quote(text) + `}]}`
}

func (e *chat) whole() {
	a := &e.answer
	content := quote(a.text)
	switch {
	case a.calls != nil:
		content = "null"
	case a.thought != "" && e.cfg.Type == Mistral:
		content = `[` + mistralThought(a.thought) + `,{"type":"text","text":` + content + `}]`
	}
	e.put(e.opening("chat.completion"), `,"choices":[`)
	for choice := range e.choices {
		e.put(comma(choice), `{"index":`, itoa(choice), `,"message":{"role":"assistant","content":`, content)
		if a.thought != "" && e.vendor.reasoning != "" {
			e.put(`,"`, e.vendor.reasoning, `":`, quote(a.thought))
		}
		if a.calls != nil {
			e.put(`,"tool_calls":[`)
			for i, call := range a.calls {
				e.put(comma(i), "{", e.callFields(i, call.name, call.args), "}")
			}
			e.put("]")
		}
		e.put(`},"logprobs":null,"finish_reason":`, e.finishReason(), "}")
	}
	e.put("]", e.usage(), "}")
}

// chunk adds one chunk for each choice. The last one ends with the fields in tail.
func (e *chat) chunk(delta, reason, tail string) {
	for choice := range e.choices {
		e.put("data: ", e.envelope, `,"choices":[{"index":`, itoa(choice), `,"delta":{`, delta, `},"finish_reason":`, reason, "}]")
		if choice == e.choices-1 {
			e.put(tail)
		}
		e.put("}\n\n")
	}
}

func (e *chat) delta(fields string) {
	if e.includeUsage {
		e.chunk(fields, "null", `,"usage":null`)
	} else {
		e.chunk(fields, "null", "")
	}
}

const (
	azureEnvelope = `data: {"id":"","object":"","created":0,"model":"","choices":`
	azureVerdict  = `{"hate":{"filtered":false,"severity":"safe"}}`
)

func (e *chat) begin() {
	e.envelope = e.opening("chat.completion.chunk")
	if e.cfg.Type == Azure {
		e.put(azureEnvelope, `[],"prompt_filter_results":[{"prompt_index":0,"content_filter_results":`, azureVerdict, "}]}\n\n")
	}
	e.delta(`"role":"assistant","content":""`)
}

// ping adds nothing for vendors that think in silence, as OpenAI does.
func (e *chat) ping() {
	switch {
	case e.vendor.keepAlive != "":
		e.put(e.vendor.keepAlive)
	case e.vendor.reasoning != "":
		e.delta(`"` + e.vendor.reasoning + `":""`)
	}
}

func (e *chat) thought(piece string) {
	switch {
	case e.cfg.Type == Mistral:
		e.delta(`"content":[` + mistralThought(piece) + `]`)
	case e.vendor.reasoning != "":
		e.delta(`"content":null,"` + e.vendor.reasoning + `":` + quote(piece))
	}
}

func (e *chat) text(piece string) { e.delta(`"content":` + quote(piece)) }

func (e *chat) toolCall(index int, call toolCall) {
	start := `"tool_calls":[{"index":` + itoa(index) + ","
	if e.vendor.wholeTools {
		e.delta(start + e.callFields(index, call.name, call.args) + "}]")
		return
	}
	e.delta(start + e.callFields(index, call.name, "") + "}]")
	for _, piece := range split(call.args, 8) {
		e.delta(start + `"function":{"arguments":` + quote(piece) + "}}]")
	}
}

func (e *chat) finish() {
	var tail string
	switch usage := e.usage(); {
	case e.vendor.usageLast:
		tail = usage
	case e.cfg.Type == Groq:
		tail = `,"x_groq":{"id":"` + e.id("req_") + `"` + usage + "}"
	}
	e.chunk("", e.finishReason(), tail)
	if e.cfg.Type == Azure {
		e.put(azureEnvelope, `[{"index":0,"finish_reason":null,"content_filter_results":`, azureVerdict, "}]}\n\n")
	}
	if e.includeUsage && !e.vendor.usageLast && e.fault.Kind != NoUsage {
		e.put("data: ", e.envelope, `,"choices":[]`, e.usage(), "}\n\n")
	}
}

func (e *chat) done() { e.put("data: [DONE]\n\n") }

func (e *chat) fail(no *refusal) {
	_, body := e.errorBody(no)
	switch e.cfg.Type {
	case Mistral:
		e.chunk(`"content":""`, `"error"`, "")
	case OpenRouter:
		e.chunk(`"content":""`, `"error"`, ","+body[1:len(body)-1])
	default:
		e.put("data: ", body, "\n\n")
	}
}
