package sim

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// Past shallowDepth only what a schema requires is filled in, which ends recursive schemas.
	shallowDepth = 6
	maxDepth     = 32
	maxExample   = 1 << 20 // bytes
	maxVisits    = 1 << 16
)

// example returns JSON that conforms to a schema. It knows types, enums,
// bounds, formats, unions and local references, but not patterns.
func example(schema gjson.Result) string {
	if !schema.IsObject() {
		return `{"answer":"ok"}`
	}
	e := exampler{root: schema}
	e.value(schema, 0)
	return e.String()
}

// counterexample returns JSON of another type than a conforming value.
func counterexample(conforming string) string {
	if strings.HasPrefix(conforming, "[") {
		return `{"unexpected":true}`
	}
	return `["unexpected"]`
}

type exampler struct {
	strings.Builder
	root   gjson.Result
	visits int
}

func (e *exampler) spent() bool { return e.Len() > maxExample || e.visits > maxVisits }

func (e *exampler) value(schema gjson.Result, depth int) {
	if e.visits++; depth > maxDepth || e.spent() {
		e.WriteString("null")
		return
	}
	s := schema.Map()
	if ref, ok := s["$ref"]; ok {
		target := e.root
		for _, step := range strings.Split(ref.Str, "/")[1:] {
			target = target.Get(gjson.Escape(step))
		}
		e.value(target, depth+1)
		return
	}
	if fixed := cmp.Or(s["const"].Raw, s["enum"].Get("0").Raw); fixed != "" {
		e.WriteString(gjson.Get(fixed, "@ugly").Raw) // a line break would end a stream's event
		return
	}
	for _, union := range []string{"anyOf", "oneOf", "allOf"} {
		if options := s[union].Array(); len(options) > 0 && !s["properties"].Exists() {
			e.value(choose(options, depth), depth+1)
			return
		}
	}
	var kind string
	if kinds := s["type"].Array(); len(kinds) > 0 {
		kind = strings.ToLower(choose(kinds, depth).Str)
	}
	switch kind {
	case "string":
		e.WriteString(quote(exampleString(s)))
	case "integer", "number":
		e.WriteString(strconv.FormatFloat(exampleNumber(s, kind == "integer"), 'f', -1, 64))
	case "boolean":
		e.WriteString("true")
	case "null":
		e.WriteString("null")
	case "array":
		e.array(s, depth)
	default:
		e.object(s, depth)
	}
}

// choose takes the first option, or deep down the last, which is by custom the null that ends a recursion.
func choose(options []gjson.Result, depth int) gjson.Result {
	if depth > shallowDepth {
		return options[len(options)-1]
	}
	return options[0]
}

func (e *exampler) array(s map[string]gjson.Result, depth int) {
	tuple := s["prefixItems"].Array()
	n := max(int(s["minItems"].Int()), len(tuple))
	if most, bounded := s["maxItems"]; n == 0 && depth <= shallowDepth && (!bounded || most.Int() > 0) {
		n = 1
	}
	e.WriteByte('[')
	for i := 0; i < n && !e.spent(); i++ {
		if i > 0 {
			e.WriteByte(',')
		}
		if i < len(tuple) {
			e.value(tuple[i], depth+1)
		} else {
			e.value(s["items"], depth+1)
		}
	}
	e.WriteByte(']')
}

func (e *exampler) object(s map[string]gjson.Result, depth int) {
	required := stringSet(s["required"])
	e.WriteByte('{')
	separator := ""
	for name, property := range s["properties"].ForEach {
		if (depth <= shallowDepth || required[name.Str]) && !e.spent() {
			e.WriteString(separator + quote(name.Str) + ":")
			e.value(property, depth+1)
			separator = ","
		}
	}
	e.WriteByte('}')
}

func stringSet(list gjson.Result) map[string]bool {
	set := map[string]bool{}
	for _, item := range list.Array() {
		set[item.Str] = true
	}
	return set
}

func exampleString(s map[string]gjson.Result) string {
	switch s["format"].Str {
	case "date-time":
		return "2027-01-02T08:00:00Z"
	case "date":
		return "2027-01-02"
	case "time":
		return "08:00:00Z"
	case "email":
		return "someone@example.com"
	case "uri":
		return "https://example.com/"
	case "uuid":
		return "00000000-0000-4000-8000-000000000000"
	}
	n := max(int64(len("river")), s["minLength"].Int())
	if most, ok := s["maxLength"]; ok {
		n = max(min(n, most.Int()), 0)
	}
	n = min(n, maxExample)
	return strings.Repeat("river", int(n)/5+1)[:n]
}

func exampleNumber(s map[string]gjson.Result, whole bool) float64 {
	low, high := math.Inf(-1), math.Inf(1)
	if v, ok := s["minimum"]; ok {
		low = v.Num
	}
	if v, ok := s["exclusiveMinimum"]; ok {
		low = v.Num + 1e-6
	}
	if v, ok := s["maximum"]; ok {
		high = v.Num
	}
	if v, ok := s["exclusiveMaximum"]; ok {
		high = v.Num - 1e-6
	}
	n, step := min(max(1, low), high), s["multipleOf"].Num
	if step <= 0 && !whole {
		return n
	}
	step = cmp.Or(step, 1)
	if up := math.Ceil(n/step) * step; up <= high {
		return up
	}
	return math.Floor(n/step) * step
}
