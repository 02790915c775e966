package providers

import (
	"fmt"
	"strings"
)

// Features is the set of things that a request asks of a model. It is stored
// with queued work, so a new feature takes the next bit and none moves.
type Features uint32

// What a request can ask for.
const (
	Stream      Features = 1 << iota
	Reasoning            // reasoning_effort, reasoning or thinking is on
	Tools                // tools are offered
	ForcedTool           // tool_choice is required or names a tool
	Schema               // output must match a JSON schema
	JSONMode             // output must be a JSON object, with no schema
	Images               // image input
	Audio                // audio input
	Files                // document input
	ManyChoices          // n is above 1
	Logprobs             // logprobs or top_logprobs
	Seed                 // seed
	Prefill              // the last message is the assistant's
	Penalties            // a frequency or presence penalty other than 0
	LogitBias            // logit_bias
	OpenAIOnly           // audio output, web search, custom tools, stored files or the older `functions`
	TokenInput           // embeddings of token ids, which belong to one vocabulary
)

// Has reports whether f holds any of the features in want.
func (f Features) Has(want Features) bool { return f&want != 0 }

// Honours says why the upstream model cannot serve such a request as it was
// meant, or returns nil when it can.
func (t Type) Honours(e Endpoint, upstream string, needs Features) error {
	if !t.speaks(e) {
		return fmt.Errorf("%s is served by a provider of type %s, which has no %s; use a model that has", upstream, t, e)
	}
	lacks := needs & t.lacks(upstream, needs)
	if lacks == 0 {
		return nil
	}
	var names []string
	for f := Features(1); f != 0; f <<= 1 {
		if lacks.Has(f) {
			names = append(names, f.wording())
		}
	}
	return t.cannotHonour(upstream, strings.Join(names, ", "))
}

func (t Type) cannotHonour(upstream, what string) error {
	return fmt.Errorf("%s (type %s) cannot honour %s; leave that out or use another model", upstream, t, what)
}

func (t Type) speaks(e Endpoint) bool {
	switch e {
	case Chat:
		return true
	case Embeddings:
		return t != Anthropic
	case Responses:
		return t == OpenAI || t == Azure || t == Compatible
	case Messages, CountTokens:
		return t == Anthropic || t == Compatible
	}
	return false
}

func (t Type) lacks(upstream string, needs Features) Features {
	const onlyOpenAI = Logprobs | LogitBias | OpenAIOnly | TokenInput
	switch t {
	case Anthropic:
		return onlyOpenAI | JSONMode | Audio | ManyChoices | Seed | Penalties | parseClaude(upstream).lacks(needs)
	case Gemini:
		return onlyOpenAI | Prefill
	case Mistral:
		return onlyOpenAI | Audio | Files
	}
	return 0
}

// wording names a feature that some model lacks as the caller wrote it.
func (f Features) wording() string {
	return map[Features]string{
		ForcedTool:  "a forced tool_choice",
		JSONMode:    "response_format json_object (json_schema works)",
		Audio:       "audio input",
		Files:       "file input",
		ManyChoices: "n above 1",
		Logprobs:    "logprobs",
		Seed:        "seed",
		Prefill:     "a last message from the assistant",
		Penalties:   "frequency_penalty or presence_penalty",
		LogitBias:   "logit_bias",
		OpenAIOnly:  "audio output, web search, custom tools, file ids or `functions`",
		TokenInput:  "token ids as input",
	}[f]
}
