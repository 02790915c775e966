package providers

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// scanner validates JSON and weighs its text in a single pass. A decoder
// followed by a count would read every prompt several times, and would not
// stop at MaxDepth.
//
// The first error moves the scanner to the end of its input, so every loop
// over it ends without a check of its own.
type scanner struct {
	src    string
	pos    int
	depth  int
	read   tally // every string so far, keys included
	spaced bool  // there was white space between tokens
	err    *RequestError
}

// validObject reports whether src is one JSON object within MaxDepth.
func validObject(src string) bool {
	s := scanner{src: src}
	if s.peek() != '{' {
		return false
	}
	s.skip()
	s.end()
	return s.err == nil
}

func (s *scanner) fail(code, format string, args ...any) {
	if s.err == nil {
		s.err = &RequestError{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	s.pos = len(s.src)
}

func (s *scanner) expected(what string) {
	if s.err != nil {
		return
	}
	if s.pos >= len(s.src) {
		s.fail(codeInvalidJSON, "the request is not valid JSON: it ends where %s should be", what)
		return
	}
	s.fail(codeInvalidJSON, "the request is not valid JSON: expected %s at byte %d", what, s.pos+1)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.src); s.pos++ {
		if c := s.src[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		s.spaced = true
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) end() {
	if s.peek(); s.pos < len(s.src) {
		s.expected("nothing more")
	}
}

// each reads the array or object at the scanner, calling item for every element.
func (s *scanner) each(closer byte, item func()) {
	s.pos++
	if s.depth++; s.depth > MaxDepth {
		s.fail(codeTooDeep, "the request nests more than %d levels deep; flatten it", MaxDepth)
	}
	for more := !s.take(closer); more && s.err == nil; {
		item()
		if more = s.take(','); !more && !s.take(closer) {
			s.expected("a comma or " + string(closer))
		}
	}
	s.depth--
}

// object calls member with each decoded key. member must read the value.
func (s *scanner) object(member func(key string)) {
	s.each('}', func() {
		if s.peek() != '"' {
			s.expected("a key in double quotes")
			return
		}
		key := s.quoted()
		if !s.take(':') {
			s.expected("a colon")
			return
		}
		member(unquote(key))
	})
}

// skip reads any value and returns its source.
func (s *scanner) skip() string {
	c := s.peek()
	start := s.pos
	switch c {
	case '"':
		s.quoted()
	case '{':
		s.object(func(string) { s.skip() })
	case '[':
		s.each(']', func() { s.skip() })
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	case 'n':
		s.literal("null")
	default:
		s.number()
	}
	if s.err != nil {
		return ""
	}
	return s.src[start:s.pos]
}

func (s *scanner) literal(word string) {
	if !strings.HasPrefix(s.src[s.pos:], word) {
		s.expected("a value")
		return
	}
	s.pos += len(word)
}

func (s *scanner) number() {
	s.either('-', '-')
	if !s.either('0', '0') {
		s.digits("a value")
	}
	if s.either('.', '.') {
		s.digits("a digit")
	}
	if s.either('e', 'E') {
		s.either('+', '-')
		s.digits("a digit")
	}
}

func (s *scanner) either(a, b byte) bool {
	if s.pos < len(s.src) && (s.src[s.pos] == a || s.src[s.pos] == b) {
		s.pos++
		return true
	}
	return false
}

func (s *scanner) digits(what string) {
	start := s.pos
	for s.pos < len(s.src) && isDigit(s.src[s.pos]) {
		s.pos++
	}
	if s.pos == start {
		s.expected(what)
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// quoted reads the string at the scanner and returns it with its quotes.
func (s *scanner) quoted() string {
	start := s.pos
	s.pos++
	for {
		n, weight := weighPlain(s.src[s.pos:])
		s.pos += n
		s.read.chars += int64(n)
		s.read.weight += weight
		if s.pos == len(s.src) {
			s.expected("a closing quote")
			return `""`
		}
		switch c := s.src[s.pos]; {
		case c == '"':
			s.pos++
			return s.src[start:s.pos]
		case c == '\\':
			s.escape()
		case c < ' ':
			s.expected(`an escape such as \n in place of a control character`)
		default:
			s.wide()
		}
	}
}

// wide reads a run of characters beyond ASCII.
func (s *scanner) wide() {
	for s.pos < len(s.src) && s.src[s.pos] >= utf8.RuneSelf {
		r, size := utf8.DecodeRuneInString(s.src[s.pos:])
		if size == 1 {
			s.fail(codeInvalidJSON, "the request is not UTF-8 at byte %d; encode it as UTF-8", s.pos+1)
			return
		}
		s.pos += size
		s.read.addRune(r)
	}
}

func (s *scanner) escape() {
	rest := s.src[s.pos+1:]
	if rest != "" && strings.IndexByte(`"\/bfnrt`, rest[0]) >= 0 {
		s.pos += 2
		s.read.addRune('\n')
		return
	}
	if len(rest) >= 5 && rest[0] == 'u' {
		if r, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
			s.pos += 6
			s.read.addRune(rune(r))
			return
		}
	}
	s.expected("a valid escape")
}

// unquote decodes a valid JSON string, and gives "" for any other value.
func unquote(src string) string {
	switch {
	case len(src) < 2 || src[0] != '"':
		return ""
	case strings.IndexByte(src, '\\') < 0:
		return src[1 : len(src)-1]
	}
	return gjson.Parse(src).Str
}
