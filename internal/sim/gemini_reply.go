package sim

import "strings"

// response is one response object, with the same parts for every candidate.
func (e *generation) response(parts string, last bool) string {
	a := &e.answer
	var b strings.Builder
	b.WriteString(`{"candidates":[`)
	for choice := range e.choices {
		b.WriteString(comma(choice) + `{"index":` + itoa(choice))
		if parts != "" {
			b.WriteString(`,"content":{"role":"model","parts":[` + parts + "]}")
		}
		if last {
			b.WriteString(`,"finishReason":"` + [...]string{finishStop: "STOP", finishLength: "MAX_TOKENS", finishTools: "STOP", finishFiltered: "SAFETY"}[a.finish] + `"`)
		}
		b.WriteString("}")
	}
	b.WriteString("]")
	if e.fault.Kind != NoUsage {
		total := e.input
		b.WriteString(`,"usageMetadata":{"promptTokenCount":` + itoa(e.input))
		if last {
			total += a.total
			b.WriteString(`,"candidatesTokenCount":` + itoa((a.tokens-a.thinking)*e.choices) +
				`,"thoughtsTokenCount":` + itoa(a.thinking*e.choices) + `,"cachedContentTokenCount":` + itoa(e.cacheRead))
		}
		b.WriteString(`,"totalTokenCount":` + itoa(total) + "}")
	}
	b.WriteString(`,"modelVersion":` + quote(e.model) + `,"responseId":"` + e.id("r") + `"}`)
	return b.String()
}

func thoughtPart(text string) string { return `{"text":` + quote(text) + `,"thought":true}` }

func textPart(text string) string { return `{"text":` + quote(text) + "}" }

// callPart signs only the first of parallel calls, as Gemini does.
func callPart(index int, call toolCall) string {
	part := `{"functionCall":{"name":` + quote(call.name) + `,"args":` + call.args + "}"
	if index == 0 {
		part += `,"thoughtSignature":"` + sign(call.name) + `"`
	}
	return part + "}"
}

// blocked reports whether the prompt itself is refused, which Gemini says in a 200.
func (e *generation) blocked() bool { return e.fault.Kind == ContentPolicy }

func (e *generation) blockedResponse() string {
	return `{"promptFeedback":{"blockReason":"PROHIBITED_CONTENT"},"usageMetadata":{"promptTokenCount":` + itoa(e.input) +
		`,"totalTokenCount":` + itoa(e.input) + "}}"
}

func (e *generation) whole() {
	if e.blocked() {
		e.put(e.blockedResponse())
		return
	}
	var parts []string
	if e.answer.thought != "" && e.showThoughts {
		parts = append(parts, thoughtPart(e.answer.thought))
	}
	if e.answer.text != "" {
		parts = append(parts, textPart(e.answer.text))
	}
	for i, call := range e.answer.calls {
		parts = append(parts, callPart(i, call))
	}
	e.put(e.response(strings.Join(parts, ","), true))
}

func (e *generation) chunk(object string) {
	if e.sse {
		e.put("data: ", object, "\r\n\r\n")
	} else {
		e.put(comma(e.chunks), object, "\r\n")
	}
	e.chunks++
}

func (e *generation) begin() {
	if !e.sse {
		e.put("[")
	}
}

// ping adds nothing: Gemini's only sign of life is a thought, and only when asked for thoughts.
func (e *generation) ping() {}

func (e *generation) thought(piece string) {
	if e.showThoughts {
		e.chunk(e.response(thoughtPart(piece), false))
	}
}

func (e *generation) text(piece string) { e.chunk(e.response(textPart(piece), false)) }

func (e *generation) toolCall(index int, call toolCall) {
	e.chunk(e.response(callPart(index, call), false))
}

func (e *generation) finish() {
	if e.blocked() {
		e.chunk(e.blockedResponse())
	} else {
		e.chunk(e.response(textPart(""), true))
	}
}

func (e *generation) done() {
	if !e.sse {
		e.put("]")
	}
}

// fail sends the error as an event before any content, and bare after it: Gemini does both.
func (e *generation) fail(no *refusal) {
	_, body := e.errorBody(no)
	if e.sse && e.chunks > 0 {
		e.put(body, "\n")
		return
	}
	e.chunk(body)
	e.done()
}

func (e *geminiEmbeddings) whole() {
	opening, closing := `{"embedding":`, "}"
	if e.batch {
		opening, closing = `{"embeddings":[`, "]}"
	}
	e.put(opening)
	for i, seed := range e.vectors {
		e.put(comma(i), `{"values":`)
		e.putFloats(vector(seed, e.dimensions[i]))
		e.put("}")
	}
	e.put(closing)
}
