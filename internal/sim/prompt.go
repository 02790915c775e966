package sim

import (
	"math"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
)

// maxOutput bounds an answer, whatever a directive asks for.
const maxOutput = 1 << 20

// Prompt builds English text that, sent as a request's only message, counts as
// exactly inputTokens and is answered with outputTokens (at least one, and at
// most the request's max_tokens). The count is some 5-15% above a guess of four
// characters a token. Equal arguments give equal text.
func Prompt(inputTokens, outputTokens int) string {
	phrases := [...][8]string{
		{"The old miller", "A tired pilot", "Our night crew", "The river board", "Each new tenant", "That quiet clerk", "Her younger brother", "One of them"},
		{" will check", " never trusts", " has measured", " wrote about", " must repair", " can see", " often paints", " went past"},
		{" the lower gate", " every water level", " a long wooden dock", " this year's plan", " the broken wheel", " some of the maps", " both stone walls", " what they left"},
		{" before the rain.", " when time allows.", " with great care.", " after each storm.", " from the east bank.", ", as we agreed.", " once a week.", " during the spring."},
	}
	r := rand.New(rand.NewPCG(uint64(inputTokens), uint64(outputTokens)))
	charsPerToken := 4 / (1.06 + 0.08*r.Float64())
	var b strings.Builder
	b.Grow(4*max(inputTokens, 0) + 32)
	b.WriteString("[out:" + strconv.Itoa(outputTokens) + "]")
	for tokens, slot := 0, 0; tokens < inputTokens; slot = (slot + 1) % len(phrases) {
		// Of a few candidates, take the one that keeps the text nearest its density.
		best, bestTokens, bestMiss := " so", 1, math.Inf(1)
		for range 3 {
			p := phrases[slot][r.IntN(len(phrases[slot]))]
			n := countTokens(p)
			if miss := math.Abs(float64(b.Len()+len(p)) - charsPerToken*float64(tokens+n)); miss < bestMiss && tokens+n <= inputTokens {
				best, bestTokens, bestMiss = p, n, miss
			}
		}
		if best[0] != ' ' && slot == 0 {
			b.WriteByte(' ')
		}
		b.WriteString(best)
		tokens += bestTokens
	}
	return b.String()
}

// Tagged marks a prompt so that Stats.ByTag counts the calls that carry it. The tag costs no tokens.
func Tagged(tag, prompt string) string {
	return "[tag:" + url.QueryEscape(tag) + "]" + prompt
}

// directives steer an answer from the start of the last user message.
type directives struct {
	tag   string
	out   int // tokens of answer
	think int // tokens of reasoning
	tools int // parallel tool calls; -1 for none
}

// cutDirectives splits text into its leading directives and the rest.
func cutDirectives(text string) (directives, string) {
	var d directives
	for strings.HasPrefix(text, "[") {
		inside, rest, closed := strings.Cut(text[1:], "]")
		name, value, _ := strings.Cut(inside, ":")
		n, err := strconv.Atoi(value)
		switch {
		case closed && name == "tag":
			if d.tag, err = url.QueryUnescape(value); err != nil {
				d.tag = value
			}
		case !closed || err != nil || n < 0:
			return d, text
		case name == "out":
			d.out = min(max(n, 1), maxOutput)
		case name == "think":
			d.think = min(n, maxOutput)
		case name == "tools" && n == 0:
			d.tools = -1
		case name == "tools":
			d.tools = min(n, 128)
		default:
			return d, text
		}
		text = strings.TrimLeft(rest, " ")
	}
	return d, text
}
