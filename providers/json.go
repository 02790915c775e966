package providers

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// view reads b as a string without copying up to 32 MiB. Whatever outlives a
// caller's b must be cloned from it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// raw is JSON that is passed on as it came.
type raw string

// MarshalJSON implements [json.Marshaler].
func (r raw) MarshalJSON() ([]byte, error) {
	if r == "" {
		return []byte("null"), nil
	}
	return []byte(r), nil
}

// rawOf is v's source, or "" when v is absent or null.
func rawOf(v gjson.Result) raw {
	if v.Type == gjson.Null {
		return ""
	}
	return raw(v.Raw)
}

// marshal encodes one of this package's wire structs. They hold only strings,
// integers and JSON already validated, so encoding cannot fail.
func marshal[T any](v T) []byte {
	b, _ := json.Marshal(v)
	return b
}

func quote(text string) string { return view(marshal(text)) }

// object builds a JSON object from members that are already encoded.
type object struct{ buf []byte }

func newObject(size int) object { return object{append(make([]byte, 0, size+2), '{')} }

// keep copies a member of another object.
func (o *object) keep(key, value gjson.Result) { o.add(key.Raw, value.Raw) }

// set adds a member whose name needs no escapes.
func (o *object) set(name, value string) { o.add(`"`+name+`"`, value) }

func (o *object) add(quotedKey, value string) {
	if len(o.buf) > 1 {
		o.buf = append(o.buf, ',')
	}
	o.buf = append(append(append(o.buf, quotedKey...), ':'), value...)
}

func (o *object) bytes() []byte { return append(o.buf, '}') }

// edit copies an object, taking each member's value from change. A value of ""
// leaves the member out.
func edit(src gjson.Result, change func(key string, value gjson.Result) string) string {
	if !src.IsObject() {
		return src.Raw
	}
	o := newObject(len(src.Raw))
	for key, value := range src.All() {
		if v := change(key.Str, value); v != "" {
			o.add(key.Raw, v)
		}
	}
	return view(o.bytes())
}

// editEach copies an array, taking each element from change.
func editEach(src gjson.Result, change func(gjson.Result) string) string {
	if !src.IsArray() {
		return src.Raw
	}
	out := append(make([]byte, 0, len(src.Raw)), '[')
	for item := range src.Values() {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(out, change(item)...)
	}
	return view(append(out, ']'))
}

func array(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// with copies an object with one member set, or removed when value is "".
// Any other value is left as it is.
func with(src gjson.Result, name, value string) string {
	if !src.IsObject() {
		return src.Raw
	}
	o := newObject(len(src.Raw) + len(name) + len(value) + 4)
	for k, v := range src.All() {
		if k.Str != name {
			o.keep(k, v)
		}
	}
	if value != "" {
		o.add(quote(name), value)
	}
	return view(o.bytes())
}

// elements are those of an array; any other value has none. They come one at
// a time, since a slice of them can be forty times the size of the JSON.
func elements(v gjson.Result) iter.Seq[gjson.Result] {
	if !v.IsArray() {
		v = gjson.Result{}
	}
	return v.Values()
}

// oneOrMany is elements for a field that takes a lone value in place of an array.
func oneOrMany(v gjson.Result) iter.Seq[gjson.Result] {
	if v.IsArray() || v.Type == gjson.Null {
		return elements(v)
	}
	return slices.Values([]gjson.Result{v})
}

// isFilled reports whether v is an array or object with something in it.
func isFilled(v gjson.Result) bool {
	return v.Type == gjson.JSON && len(strings.TrimSpace(v.Raw[1:])) > 1
}
