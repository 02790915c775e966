package config

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// Duration is a time.Duration that JSON spells as the config file does.
type Duration time.Duration

// MarshalText writes d as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads a Go duration, which may also have days.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := str2duration.ParseDuration(string(text))
	if err != nil {
		return errors.New("not a duration; write a number and its unit, such as 500ms, 30s, 10m, 72h or 7d")
	}
	*d = Duration(parsed)
	return nil
}

// Size is a number of bytes.
type Size int64

// humanize drops commas, which would make 1,5GB ten times too large.
var sizeText = regexp.MustCompile(`^[0-9.]+ ?[A-Za-z]*$`)

// UnmarshalText reads a number of bytes, with or without a unit.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 || !sizeText.Match(text) {
		return errors.New("not a size; write it as 200MB, 1.5GiB or a number of bytes")
	}
	*s = Size(n)
	return nil
}

// UnmarshalJSON takes a number as well as a string.
func (s *Size) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return s.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
