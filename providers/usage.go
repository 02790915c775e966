package providers

import (
	"github.com/tidwall/gjson"

	"github.com/weir/weir/budget"
)

// UsageOf reads the token counts in a whole answer of e's dialect, and how much of its output was reasoning.
func (e Endpoint) UsageOf(answer []byte) (u budget.Usage, reasoning int64) {
	v := gjson.GetBytes(answer, "usage")
	for _, path := range [...]string{"completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens", "output_tokens_details.thinking_tokens"} {
		reasoning = max(reasoning, tokenCount(v.Get(path)))
	}
	return e.usage(v), reasoning
}
