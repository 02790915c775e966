package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// filler is made of words of one token and four bytes, so that any length is a slice of it.
	filler = "The old dam let the bay run low but all the men who saw its top say the sea was not yet too far off for any fog and "
	// wideText has characters of two, three and four bytes.
	wideText = "Grüße, 世界 🌊 "

	defaultThought = 24
	hugeEvent      = 1 << 20
)

type finish int

const (
	finishStop finish = iota
	finishLength
	finishTools
	finishFiltered
)

// answer is what the model says. Every choice of a call says the same.
type answer struct {
	thought, text string
	calls         []toolCall
	finish        finish
	thinking      int // tokens of thought
	tokens        int // of one choice, thought included
	total         int // of all choices
}

type toolCall struct{ name, args string }

func words(n int) string {
	if n == 0 {
		return ""
	}
	size := 4*n - 1
	if size <= len(filler) {
		return filler[:size]
	}
	return strings.Repeat(filler, size/len(filler)+1)[:size]
}

func (s *Server) compose(c *call) answer {
	if c.vectors != nil {
		return answer{}
	}
	a := answer{thinking: c.steer.think}
	room := cmp.Or(c.maxTokens, 2*maxOutput)
	if a.thinking == 0 && (c.reasons || c.fault.Kind == Thinking) {
		a.thinking = min(defaultThought, room/2)
	}
	a.thinking = min(a.thinking, room)
	a.thought = words(a.thinking)
	room -= a.thinking

	var n int
	a.calls = c.toolCalls()
	switch {
	case c.fault.Kind == Filtered || c.fault.Kind == ContentPolicy:
		a.calls, a.finish = nil, finishFiltered
	case a.calls != nil:
		a.finish = finishTools
		for _, call := range a.calls {
			n += countTokens(call.name) + countTokens(call.args)
		}
		if n > room {
			a.calls = nil
		}
	case c.wantsJSON:
		a.text = example(c.schema)
		if c.fault.Kind == BreakSchema {
			a.text = counterexample(a.text)
		}
		if n = countTokens(a.text); n > room {
			a.text = strings.ToValidUTF8(a.text[:len(a.text)*room/n], "")
		}
	default:
		n = cmp.Or(c.steer.out, s.cfg.OutputTokens)
		a.text = words(min(n, room))
		switch c.fault.Kind {
		case HugeEvent:
			a.text = words(hugeEvent/4 + 1)
		case SplitUTF8:
			a.text = wideText + a.text
		}
	}
	if n > room {
		n, a.finish = room, finishLength
	}
	a.tokens = a.thinking + n
	a.total = a.tokens * c.choices
	return a
}

// toolCalls calls a tool whenever one is offered, until a result comes back.
func (c *call) toolCalls() []toolCall {
	forced := c.toolChoice.required || c.toolChoice.name != ""
	if len(c.tools) == 0 || c.toolChoice.none || !forced && (c.afterTool || c.steer.tools < 0) {
		return nil
	}
	calls := make([]toolCall, max(c.steer.tools, 1))
	for i := range calls {
		t, named := c.toolNamed(c.toolChoice.name)
		if !named {
			t = c.tools[i%len(c.tools)]
		}
		calls[i] = toolCall{t.name, "{}"}
		if t.schema.IsObject() {
			calls[i].args = example(t.schema)
		}
		if c.fault.Kind == BreakSchema {
			calls[i].args = `{"unexpected":true}`
		}
	}
	return calls
}

// fingerprint is a hash that is the same in every process.
func fingerprint(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// sign gives the signature that must come back with text. It is valid base64.
func sign(text string) string { return fmt.Sprintf("%016x", fingerprint(text)) }

// quote renders text as a JSON string.
func quote(text string) string {
	return string(gjson.AppendJSONString(make([]byte, 0, len(text)+8), text))
}
