package providers

import (
	"encoding/base64"
	"strings"
)

// A tool loop has state that OpenAI's format has no field for: Anthropic's
// thinking blocks and Gemini's thought signatures. The one thing that every
// SDK sends back untouched is a tool call's id, so the state rides there:
//
//	<the provider's id>__weir1_<provider type>_<base64url of the state>
const stateMark = "__weir1_"

func packCallID(id string, owner Type, state string) string {
	if state == "" {
		return id
	}
	return id + stateMark + string(owner) + "_" + base64.RawURLEncoding.EncodeToString([]byte(state))
}

// bareCallID is the id as its provider made it.
func bareCallID(packed string) string {
	id, _, _ := strings.Cut(packed, stateMark)
	return id
}

// callState is the state in an id, or "" when it is another provider's or damaged.
func callState(packed string, owner Type) string {
	_, encoded, _ := strings.Cut(packed, stateMark+string(owner)+"_")
	state, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return ""
	}
	return string(state)
}
