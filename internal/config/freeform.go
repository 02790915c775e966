package config

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// toJSON turns a free-form value into JSON, keeping its keys' order and its numbers' digits.
func (d *decoder) toJSON(n *node, at *path) []byte {
	var parts []string
	switch n.shape {
	case list:
		for i, item := range n.items {
			parts = append(parts, string(d.toJSON(item, d.note(at.index(i), item.line, item))))
		}
		return []byte("[" + strings.Join(parts, ",") + "]")
	case mapping:
		for _, e := range n.entries {
			parts = append(parts, jsonString(e.key)+":"+string(d.toJSON(e.value, d.note(at.key(e.key), e.line, e.value))))
		}
		return []byte("{" + strings.Join(parts, ",") + "}")
	case scalar:
		text, err := d.expand(n.text)
		if err != nil {
			d.add(at, "%v", err)
		}
		// Inside { }, a lone reference must be quoted even when it holds a number.
		lone := text != n.text && reference.FindString(n.text) == n.text
		return []byte(scalarJSON(text, n.quoted && !lone))
	}
	return []byte("null")
}

var decimal = regexp.MustCompile(`^[-+]?[0-9.][0-9._]*([eE][-+]?[0-9]+)?$`)

func scalarJSON(text string, quoted bool) string {
	if lower := strings.ToLower(text); !quoted && (lower == "true" || lower == "false") {
		return lower
	}
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case quoted || err != nil || !decimal.MatchString(text):
		return jsonString(text)
	case json.Valid([]byte(text)):
		return text
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func jsonString(text string) string {
	data, _ := json.Marshal(text) // a string always encodes
	return string(data)
}
