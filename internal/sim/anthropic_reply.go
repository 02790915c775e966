package sim

// usage is the usage field with its leading comma.
func (e *messages) usage(output int) string {
	if e.fault.Kind == NoUsage {
		return ""
	}
	return `,"usage":{"input_tokens":` + itoa(e.input-e.cacheRead-e.cacheWrite) + `,"cache_creation_input_tokens":` + itoa(e.cacheWrite) +
		`,"cache_read_input_tokens":` + itoa(e.cacheRead) + `,"output_tokens":` + itoa(output) + "}"
}

func (e *messages) opening() string {
	return `{"id":"` + e.id("msg_") + `","type":"message","role":"assistant","model":` + quote(e.model)
}

func (e *messages) stopFields() string {
	reason := [...]string{finishStop: "end_turn", finishLength: "max_tokens", finishTools: "tool_use", finishFiltered: "refusal"}[e.answer.finish]
	return `"stop_reason":"` + reason + `","stop_sequence":null`
}

func (e *messages) useFields(index int, name, input string) string {
	prefix := "toolu_0"
	if e.answer.thought != "" {
		prefix = thoughtfulCall
	}
	return `"id":"` + e.id(prefix) + "_" + itoa(index) + `","name":` + quote(name) + `,"input":` + input
}

func (e *messages) whole() {
	a := &e.answer
	e.put(e.opening(), `,"content":[`)
	block := func(fields ...string) {
		e.put(comma(e.blocks), "{")
		e.put(fields...)
		e.put("}")
		e.blocks++
	}
	if a.thought != "" {
		block(`"type":"thinking","thinking":`, quote(a.thought), `,"signature":"`, sign(a.thought), `"`)
	}
	if a.text != "" {
		block(`"type":"text","text":`, quote(a.text))
	}
	for i, call := range a.calls {
		block(`"type":"tool_use",`, e.useFields(i, call.name, call.args))
	}
	e.put("],", e.stopFields(), e.usage(a.total), "}")
}

// event adds a named event whose data repeats the name as its type.
func (x *exchange) event(name string, fields ...string) {
	x.put("event: ", name, "\ndata: {\"type\":\"", name, `"`)
	x.put(fields...)
	x.put("}\n\n")
}

func (e *messages) startBlock(kind, fields string) {
	e.stopBlock()
	e.event("content_block_start", `,"index":`, itoa(e.blocks), `,"content_block":{"type":"`, kind, `",`, fields, "}")
	e.open = kind
}

func (e *messages) delta(kind, field, piece string) {
	e.event("content_block_delta", `,"index":`, itoa(e.blocks), `,"delta":{"type":"`, kind, `","`, field, `":`, quote(piece), "}")
}

func (e *messages) stopBlock() {
	if e.open == "" {
		return
	}
	if e.open == "thinking" {
		e.delta("signature_delta", "signature", sign(e.answer.thought))
	}
	e.event("content_block_stop", `,"index":`, itoa(e.blocks))
	e.blocks, e.open = e.blocks+1, ""
}

func (e *messages) begin() {
	e.event("message_start", `,"message":`, e.opening(), `,"content":[],"stop_reason":null,"stop_sequence":null`, e.usage(1), "}")
	e.ping()
}

func (e *messages) ping() { e.event("ping") }

func (e *messages) thought(piece string) {
	if e.open != "thinking" {
		e.startBlock("thinking", `"thinking":"","signature":""`)
	}
	e.delta("thinking_delta", "thinking", piece)
}

func (e *messages) text(piece string) {
	if e.open != "text" {
		e.startBlock("text", `"text":""`)
	}
	e.delta("text_delta", "text", piece)
}

func (e *messages) toolCall(index int, call toolCall) {
	e.startBlock("tool_use", e.useFields(index, call.name, "{}"))
	e.delta("input_json_delta", "partial_json", "")
	if call.args == "{}" {
		return // a call with no arguments streams none
	}
	for _, piece := range split(call.args, 8) {
		e.delta("input_json_delta", "partial_json", piece)
	}
}

func (e *messages) finish() {
	e.stopBlock()
	e.event("message_delta", `,"delta":{`, e.stopFields(), "}", e.usage(e.answer.total))
}

func (e *messages) done() { e.event("message_stop") }

func (e *messages) fail(no *refusal) {
	_, body := e.errorBody(no)
	e.put("event: error\ndata: ", body, "\n\n")
}
