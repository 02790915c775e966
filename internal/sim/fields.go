package sim

import (
	"cmp"
	"encoding/base64"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// given reports whether a field is present and not null.
func given(v gjson.Result) bool { return v.Type != gjson.Null }

// oneOf reports whether word is in a list separated by spaces.
func oneOf(word, list string) bool {
	for option := range strings.SplitSeq(list, " ") {
		if option == word {
			return true
		}
	}
	return false
}

// strayField returns the first field of an object that is not in a list separated by spaces.
func strayField(object gjson.Result, known string) (string, bool) {
	for name := range object.ForEach {
		if !oneOf(name.Str, known) {
			return name.Str, true
		}
	}
	return "", false
}

func checkRange(name string, v gjson.Result, low, high float64) *refusal {
	if given(v) && (v.Type != gjson.Number || v.Num < low || v.Num > high) {
		return invalid(name, "Invalid '%s': expected a number from %v to %v, but got %s.", name, low, high, v.Raw)
	}
	return nil
}

// readCount stores a whole number from 1 to most, when the field is given.
func readCount(into *int, name string, v gjson.Result, most int) *refusal {
	if !given(v) {
		return nil
	}
	if v.Type != gjson.Number || v.Num < 1 || v.Num > float64(most) || v.Num != math.Trunc(v.Num) {
		return invalid(name, "Invalid '%s': expected an integer from 1 to %d, but got %s.", name, most, v.Raw)
	}
	*into = int(v.Num)
	return nil
}

func readFlag(into *bool, name string, v gjson.Result) *refusal {
	if given(v) && !v.IsBool() {
		return invalid(name, "Invalid type for '%s': expected a boolean.", name)
	}
	*into = v.Bool()
	return nil
}

// validName is the rule for tool names and ids: letters, digits, underscores and dashes.
func validName(name string, most int) bool {
	return name != "" && len(name) <= most && !slices.ContainsFunc([]byte(name), func(b byte) bool {
		return !isLetter(b) && b-'0' > 9 && b != '_' && b != '-'
	})
}

func validBase64(data string) bool {
	n, err := io.Copy(io.Discard, base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	return err == nil && n > 0
}

// addImageURL counts an image given by address or as a data URL.
func (c *call) addImageURL(url, detail string) *refusal {
	_, data, inline := strings.Cut(url, ";base64,")
	if !strings.HasPrefix(url, "http") && (!strings.HasPrefix(url, "data:image/") || !inline || !validBase64(data)) {
		return invalid("image_url", "Invalid image URL: expected an HTTP URL or a base64 data URL with an image MIME type.")
	}
	if detail == "low" {
		c.addOpaque(url, smallImage)
	} else {
		c.addOpaque(url, imageTokens)
	}
	return nil
}

// checkToolChoice refuses a choice that no offered tool can meet.
func (c *call) checkToolChoice() *refusal {
	choice := c.toolChoice
	if _, ok := c.toolNamed(choice.name); choice.name != "" && !ok || choice.required && len(c.tools) == 0 {
		return invalid("tool_choice", "Invalid value for 'tool_choice': %s is not among the tools given.", cmp.Or(choice.name, "a required tool"))
	}
	return nil
}
