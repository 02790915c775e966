package degrade

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// lastTurns gives a conversation's system messages and last keep turns, or "" if that is all of it or
// keep is zero. It also reports whether what remains has a tool call or a result.
func lastTurns(conversation gjson.Result, keep int) (kept string, usesTools bool) {
	if !conversation.IsArray() {
		return "", false
	}
	var starts []int           // of turns, as indices of messages
	called := map[string]int{} // where each tool call was made
	i, lastTool, userSpoke := -1, -1, false
	for message := range conversation.Values() {
		i++
		role := message.Get("role").Str
		if isSystem(role) {
			continue
		}
		calls, results := toolTraffic(message, role)
		speaks := role == "user" && results == nil
		if speaks && !userSpoke {
			starts = append(starts, i)
		}
		userSpoke = speaks
		for _, id := range calls {
			called[id], lastTool = i, i
		}
		for _, id := range results {
			lastTool = i
			if at, ok := called[id]; ok {
				n, _ := slices.BinarySearch(starts, at+1)
				starts = starts[:n] // no turn starts between a call and its result
			}
		}
	}
	if keep == 0 || len(starts) <= keep {
		return "", lastTool >= 0
	}
	cut := starts[len(starts)-keep]
	var messages []string
	i = 0
	for message := range conversation.Values() {
		if i >= cut || isSystem(message.Get("role").Str) {
			messages = append(messages, message.Raw)
		}
		i++
	}
	return "[" + strings.Join(messages, ",") + "]", lastTool >= cut
}

func isSystem(role string) bool { return role == "system" || role == "developer" }

// toolTraffic gives the ids of the tool calls that a message makes and answers, in any dialect. The
// older function calls have no ids, and go by the empty one.
func toolTraffic(message gjson.Result, role string) (calls, results []string) {
	switch role {
	case "tool", "function":
		return nil, []string{message.Get("tool_call_id").Str}
	case "": // an item of the Responses API
		switch kind := message.Get("type").Str; {
		case strings.HasSuffix(kind, "_output"):
			return nil, []string{message.Get("call_id").Str}
		case strings.HasSuffix(kind, "_call"):
			return []string{message.Get("call_id").Str}, nil
		case kind == "mcp_approval_request":
			return []string{message.Get("id").Str}, nil
		case kind == "mcp_approval_response":
			return nil, []string{message.Get("approval_request_id").Str}
		}
	case "assistant":
		for _, id := range message.Get("tool_calls.#.id").Array() {
			calls = append(calls, id.Str)
		}
		if message.Get("function_call").IsObject() {
			calls = append(calls, "")
		}
	}
	if content := message.Get("content"); content.IsArray() {
		for block := range content.Values() {
			if kind := block.Get("type").Str; strings.HasSuffix(kind, "tool_use") {
				calls = append(calls, block.Get("id").Str)
			} else if strings.HasSuffix(kind, "tool_result") {
				results = append(results, block.Get("tool_use_id").Str)
			}
		}
	}
	return calls, results
}
