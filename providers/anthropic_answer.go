package providers

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// anthropicAnswer translates a Messages answer, or its events.
type anthropicAnswer struct {
	head  chunk
	count anthropicUsage

	thought  *merged  // the thinking block in progress
	thoughts []string // those finished since the last tool call
	calls    int
	inCall   bool
	hasInput bool // the call in progress has had arguments
}

func (t *anthropicAnswer) translate(data gjson.Result, emit func(chunk)) *Failure {
	say := func(d delta) { emit(t.head.saying(0, d)) }
	switch data.Get("type").Str {
	case "message":
		t.open(data, say)
		for block := range elements(data.Get("content")) {
			t.startBlock(block, say)
			t.stopBlock(say)
		}
		return t.stop(data.Get("stop_reason").Str, emit)
	case "message_start":
		t.open(data.Get("message"), say)
	case "content_block_start":
		t.startBlock(data.Get("content_block"), say)
	case "content_block_delta":
		t.extendBlock(data.Get("delta"), say)
	case "content_block_stop":
		t.stopBlock(say)
	case "message_delta":
		t.count.update(data.Get("usage"))
		return t.stop(data.Get("delta.stop_reason").Str, emit)
	}
	return nil
}

func (t *anthropicAnswer) open(message gjson.Result, say func(delta)) {
	t.head.ID, t.head.Model = message.Get("id").Str, cmp.Or(message.Get("model").Str, t.head.Model)
	t.count.update(message.Get("usage"))
	say(delta{Role: "assistant", Content: `""`})
}

func (t *anthropicAnswer) startBlock(block gjson.Result, say func(delta)) {
	if isThinking(block) {
		t.thought = new(merged)
	}
	if block.Get("type").Str != "tool_use" {
		t.extendBlock(block, say)
		return
	}
	var state string
	if len(t.thoughts) > 0 {
		state, t.thoughts = `{"blocks":`+array(t.thoughts)+`}`, nil
	}
	call := callDelta{Index: t.calls, ID: packCallID(block.Get("id").Str, Anthropic, state), Type: "function"}
	call.Function.Name = block.Get("name").Str
	if input := block.Get("input"); isFilled(input) {
		call.Function.Arguments = input.Raw
	}
	t.inCall, t.hasInput = true, call.Function.Arguments != ""
	say(delta{Calls: []callDelta{call}})
}

// extendBlock takes a delta or a block's start, which name their fields alike.
func (t *anthropicAnswer) extendBlock(piece gjson.Result, say func(delta)) {
	for key, value := range piece.All() {
		if t.thought != nil && (key.Str != "type" || isThinking(piece)) {
			t.thought.extend(key.Str, value)
		}
		switch {
		case value.Str == "":
		case key.Str == "text":
			say(delta{Content: raw(value.Raw)})
		case key.Str == "thinking":
			say(delta{Reasoning: raw(value.Raw)})
		case key.Str == "partial_json" && t.inCall:
			t.arguments(value.Str, say)
		}
	}
}

func (t *anthropicAnswer) arguments(text string, say func(delta)) {
	t.hasInput = true
	say(delta{Calls: []callDelta{{Index: t.calls, Function: functionCall{Arguments: text}}}})
}

func (t *anthropicAnswer) stopBlock(say func(delta)) {
	if t.thought != nil {
		t.thoughts, t.thought = append(t.thoughts, t.thought.json()), nil
	}
	if t.inCall {
		if !t.hasInput { // callers parse the arguments, and "" is not JSON
			t.arguments("{}", say)
		}
		t.inCall = false
		t.calls++
	}
}

func (t *anthropicAnswer) stop(reason string, emit func(chunk)) *Failure {
	switch reason {
	case "":
	case "end_turn", "stop_sequence":
		emit(t.head.finishing(0, "stop"))
	case "tool_use":
		emit(t.head.finishing(0, "tool_calls"))
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		emit(t.head.finishing(0, "length"))
	case "refusal":
		emit(t.head.finishing(0, "content_filter"))
	default:
		return unknownFinish(reason)
	}
	return nil
}

// unknownFinish is a failure because the answer may have been cut short.
func unknownFinish(reason string) *Failure {
	return failure(ServerError, "the provider ended the answer with %.60q", reason)
}

func (t *anthropicAnswer) usage() (chunk, bool) {
	return t.head.counting(t.count.total(), t.count.thinking), t.count != anthropicUsage{}
}
