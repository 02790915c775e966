package sim

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
)

const (
	defaultDimensions = 64
	maxDimensions     = 4096
	maxInputs         = 2048
)

// embeddings is OpenAI's embeddings endpoint.
type embeddings struct {
	*exchange
	dimensions int
	base64     bool
}

func (e *embeddings) parse(_ *http.Request, body gjson.Result) *refusal {
	if e.model = cmp.Or(e.model, body.Get("model").Str); e.model == "" {
		return invalid("model", "You must provide a model parameter.")
	}
	input := body.Get("input")
	inputs := input.Array()
	if len(inputs) > 0 && inputs[0].Type == gjson.Number {
		inputs = []gjson.Result{input}
	}
	if len(inputs) == 0 || len(inputs) > maxInputs {
		return invalid("input", "Invalid 'input': expected from 1 to %d inputs.", maxInputs)
	}
	for _, in := range inputs {
		switch {
		case in.Str != "":
			e.addEmbedded(in.Str)
		case in.IsArray() && in.Get("0").Type == gjson.Number:
			e.addOpaque(in.Raw, int(in.Get("#").Int()))
			e.vectors = append(e.vectors, fingerprint(in.Raw))
		default:
			return invalid("input", "Invalid 'input': each must be a string or an array of tokens, and not empty.")
		}
	}
	format := cmp.Or(body.Get("encoding_format").Str, "float")
	if !oneOf(format, "float base64") {
		return invalid("encoding_format", "Invalid value for 'encoding_format': expected 'float' or 'base64'.")
	}
	e.base64 = format == "base64"
	name := "dimensions"
	if e.cfg.Type == Mistral {
		name = "output_dimension"
		if stray, ok := strayField(body, "model input encoding_format output_dimension output_dtype metadata"); ok {
			return mistralExtra(stray)
		}
	}
	return readCount(&e.dimensions, name, body.Get(name), maxDimensions)
}

func (c *call) addEmbedded(text string) {
	c.addText(text, true)
	c.vectors = append(c.vectors, fingerprint(text))
}

func (e *embeddings) whole() {
	e.put(`{"object":"list","model":`, quote(e.model), `,"data":[`)
	for i, seed := range e.vectors {
		e.put(comma(i), `{"object":"embedding","index":`, itoa(i), `,"embedding":`)
		if v := vector(seed, e.dimensions); e.base64 {
			raw, _ := binary.Append(nil, binary.LittleEndian, v) // cannot fail on a slice of floats
			e.put(`"`, base64.StdEncoding.EncodeToString(raw), `"`)
		} else {
			e.putFloats(v)
		}
		e.put("}")
	}
	e.put("]")
	if e.fault.Kind != NoUsage {
		e.put(`,"usage":{"prompt_tokens":`, itoa(e.input), `,"total_tokens":`, itoa(e.input), "}")
	}
	e.put("}")
}

// vector is a unit vector that depends only on its arguments.
func vector(seed uint64, dimensions int) []float32 {
	r, v := rand.New(rand.NewPCG(seed, 0)), make([]float32, cmp.Or(dimensions, defaultDimensions))
	var square float64
	for i := range v {
		v[i] = float32(r.NormFloat64())
		square += float64(v[i] * v[i])
	}
	for i := range v {
		v[i] /= float32(math.Sqrt(square))
	}
	return v
}

func (x *exchange) putFloats(v []float32) {
	x.put("[")
	for i, f := range v {
		x.put(comma(i))
		x.out = strconv.AppendFloat(x.out, float64(f), 'g', -1, 32)
	}
	x.put("]")
}
