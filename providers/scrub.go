package providers

import (
	"regexp"
	"strings"
)

const (
	redacted       = "[redacted]"
	shortestSecret = 8
)

// keyLike matches a word, or two with a mask between them as in sk-ab***yz.
var keyLike = regexp.MustCompile(`([\w-]*)(?:\*{2,}|\.{3,}|…|•{2,})([\w-]*)|[\w-]{12,}`)

// scrub removes a key from text, whether it is echoed whole, cut short or partly masked.
func scrub(text, key string) string {
	if key == "" {
		return text
	}
	return keyLike.ReplaceAllStringFunc(strings.ReplaceAll(text, key, redacted), func(word string) string {
		m := keyLike.FindStringSubmatch(word)
		head, tail := m[1], m[2]
		if len(word) >= 12 && strings.Contains(key, word) ||
			len(head) >= 3 && strings.HasPrefix(key, head) || len(tail) >= 3 && strings.HasSuffix(key, tail) {
			return redacted
		}
		return word
	})
}
