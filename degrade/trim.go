package degrade

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/providers"
)

// Trim is the feature step: what is taken out of a request. A zero field takes nothing.
type Trim struct {
	DropTools Switch  `yaml:"drop_tools"`
	KeepTurns int     `yaml:"keep_turns" check:"positive"` // a turn is what a user said and all that followed
	MaxTokens int64   `yaml:"max_tokens" check:"positive"`
	When      Trigger `yaml:"when"`
}

// Switch is a setting that is on or off.
type Switch bool

// UnmarshalText reads true or false, or YAML's other words for them, in any letter case.
func (s *Switch) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "true", "yes", "on":
		*s = true
	case "false", "no", "off":
		*s = false
	default:
		return errors.New("neither true nor false; write one of the two")
	}
	return nil
}

// leastOutput is the lowest max_output_tokens that the Responses API takes.
const leastOutput = 16

// Apply gives the trimmed form of a request that has passed [providers.Inspect], or nil if there is
// nothing to take out. System messages stay, and a tool call is never parted from its result. Tools stay
// if one is forced or the kept turns use any. The output of a request for reasoning, a schema or a
// forced tool is not capped, since a cut would leave nothing of use.
func (t Trim) Apply(e providers.Endpoint, request []byte, needs providers.Features) []byte {
	root, field := gjson.ParseBytes(request), "messages"
	if e == providers.Responses {
		field = "input"
	}
	keep := t.KeepTurns
	if root.Get("previous_response_id").Str != "" || root.Get("conversation").Type != gjson.Null {
		keep = 0 // the input may answer calls that the provider has stored
	}
	turns, usesTools := lastTurns(root.Get(field), keep)
	if needs.Has(providers.JSONMode) && turns != "" && !strings.Contains(strings.ToLower(turns), "json") {
		turns, usesTools = lastTurns(root.Get(field), 0) // providers refuse JSON mode unless a message says the word
	}
	dropTools := bool(t.DropTools) && !needs.Has(providers.ForcedTool) && !usesTools
	limit := t.MaxTokens
	if needs.Has(structured | providers.Reasoning) {
		limit = 0
	} else if limit > 0 && e == providers.Responses {
		limit = max(limit, leastOutput)
	}

	changed, capped := turns != "", false
	var members []string
	for key, value := range root.All() {
		raw := value.Raw
		switch {
		case key.Str == field && turns != "":
			raw = turns
		case dropTools && aboutTools(key.Str):
			changed = true
			continue
		case limit > 0 && capsOutput(key.Str):
			if value.Type == gjson.Null {
				continue
			}
			if capped = true; value.Int() > limit {
				raw, changed = strconv.FormatInt(limit, 10), true
			}
		}
		members = append(members, key.Raw+":"+raw)
	}
	if limit > 0 && !capped {
		name := `"max_tokens":`
		if e == providers.Responses {
			name = `"max_output_tokens":`
		}
		members, changed = append(members, name+strconv.FormatInt(limit, 10)), true
	}
	if !changed {
		return nil
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

func capsOutput(field string) bool {
	return field == "max_tokens" || field == "max_completion_tokens" || field == "max_output_tokens"
}

// aboutTools reports whether a provider would refuse a field in a request that has no tools.
func aboutTools(field string) bool {
	return slices.Contains([]string{"tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "functions", "function_call", "mcp_servers"}, field)
}
