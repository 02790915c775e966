package sim

import "unicode/utf8"

const (
	turnTokens  = 4   // framing of each message after the first
	toolTokens  = 8   // framing of each tool definition
	imageTokens = 765 // also any other attachment
	smallImage  = 85  // an image sent with low detail
)

// countTokens is the simulator's tokenizer. A token is up to four letters of a
// word, up to three digits, a mark, a run of line breaks, two letters of an
// alphabet beyond ASCII, or one ideograph. An emoji is two, and spaces are free.
func countTokens(text string) int {
	tokens := 0
	for i := 0; i < len(text); {
		b, start := text[i], i
		switch {
		case isLetter(b):
			for i++; i < len(text) && isLetter(text[i]); {
				i++
			}
			tokens += (i - start + 3) / 4
		case b == ' ' || b == '\t':
			i++
		case b-'0' < 10:
			for i++; i < len(text) && text[i]-'0' < 10; {
				i++
			}
			tokens += (i - start + 2) / 3
		case b == '\n' || b == '\r':
			for i++; i < len(text) && (text[i] == '\n' || text[i] == '\r'); {
				i++
			}
			tokens++
		default:
			_, width := utf8.DecodeRuneInString(text[i:])
			i += width
			if _, next := utf8.DecodeRuneInString(text[i:]); width == 2 && next == 2 {
				i += next
			}
			tokens += 1 + width/utf8.UTFMax
		}
	}
	return tokens
}

func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }
