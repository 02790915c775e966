package providers

import (
	"slices"

	"github.com/tidwall/gjson"
)

// merged is a JSON object that arrives in pieces. Strings are joined still
// encoded, so a surrogate pair split between two events comes out whole.
type merged struct {
	names   []string
	members map[string]*mergedValue
}

type mergedValue struct {
	src    []byte // valid JSON, unless nested is in use
	nested *merged
}

func (m *merged) member(name string) *mergedValue {
	if m.members == nil {
		m.members = map[string]*mergedValue{}
	}
	if m.members[name] == nil {
		m.members[name], m.names = new(mergedValue), append(m.names, name)
	}
	return m.members[name]
}

// replace sets a member, unless value is null or absent.
func (m *merged) replace(name string, value gjson.Result) {
	if value.Type != gjson.Null {
		v := m.member(name)
		v.src, v.nested = append(v.src[:0], value.Raw...), nil
	}
}

// extend appends to a string or an array, merges into an object, and replaces anything else.
func (m *merged) extend(name string, value gjson.Result) {
	if value.Type == gjson.Null {
		return
	}
	v, src := m.member(name), value.Raw
	switch {
	case value.IsObject():
		if v.nested == nil {
			v.src, v.nested = nil, new(merged)
		}
		v.nested.extendAll(value)
	case len(v.src) == 0 || v.src[0] != src[0] || src[0] != '"' && src[0] != '[' || src[0] == '[' && !isFilled(gjson.Parse(view(v.src))):
		m.replace(name, value)
	case src[0] == '"':
		v.src = append(v.src[:len(v.src)-1], src[1:]...)
	case isFilled(value):
		v.src = append(append(v.src[:len(v.src)-1], ','), src[1:]...)
	}
}

func (m *merged) extendAll(object gjson.Result) {
	if object.IsObject() {
		for key, value := range object.All() {
			m.extend(key.Str, value)
		}
	}
}

// remove takes a member out and returns it, or "" when there is none.
func (m *merged) remove(name string) string {
	v := m.members[name]
	if v == nil {
		return ""
	}
	delete(m.members, name)
	m.names = slices.DeleteFunc(m.names, func(n string) bool { return n == name })
	return v.json()
}

func (v *mergedValue) json() string {
	if v.nested != nil {
		o := v.nested.object()
		return view(o.bytes())
	}
	return string(v.src)
}

func (m *merged) object() object {
	o := newObject(256)
	for _, name := range m.names {
		o.add(quote(name), m.members[name].json())
	}
	return o
}

// json is the object, or "" when it has no members.
func (m *merged) json() string {
	if len(m.names) == 0 {
		return ""
	}
	return (&mergedValue{nested: m}).json()
}
