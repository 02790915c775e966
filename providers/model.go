package providers

import "strings"

// reasonsUnasked reports whether a model thinks before it answers even when
// the request says nothing of reasoning.
func reasonsUnasked(upstream string) bool {
	name := upstream[strings.LastIndexByte(upstream, '/')+1:]
	return strings.HasPrefix(name, "o1") || strings.HasPrefix(name, "o3") || strings.HasPrefix(name, "o4") ||
		strings.HasPrefix(name, "gpt-5") || strings.HasSuffix(name, "-reasoner")
}
