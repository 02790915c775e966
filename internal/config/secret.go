package config

import (
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
)

const redacted = "[redacted]"

// Secret is a value that never prints. The zero Secret is not set.
type Secret struct {
	// A pointer, because fmt calls no method on an unexported field, and shows
	// a nested pointer as an address.
	value *string
}

// Reveal gives the value, or "" when it is not set.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsSet reports whether there is a value.
func (s Secret) IsSet() bool { return s.value != nil }

func (Secret) String() string { return redacted }

// GoString hides the value from %#v.
func (Secret) GoString() string { return redacted }

// LogValue hides the value from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalJSON hides the value from JSON.
func (Secret) MarshalJSON() ([]byte, error) { return json.Marshal(redacted) }

// set drops the spaces that pasting leaves around a key, and refuses what no header or URL can carry.
func (s *Secret) set(text string) error {
	text = strings.TrimSpace(text)
	if text == "" {
		return errors.New("is empty; give it, or the variable or file that it names, a value")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("has a line break or a character outside ASCII; copy it again, by itself")
	}
	s.value = &text
	return nil
}
