package budget

import "cmp"

// Usage is the tokens that one call really took.
type Usage struct {
	Input      int64 // every input token, cache reads and writes included
	CacheRead  int64
	CacheWrite int64
	Output     int64 // reasoning included
}

// Price is what a model costs, in USD per million tokens.
type Price struct {
	Input       float64 `yaml:"input" json:"input"`
	CachedInput float64 `yaml:"cached_input" json:"cached_input,omitempty"` // default: Input
	CacheWrite  float64 `yaml:"cache_write" json:"cache_write,omitempty"`   // default: Input
	Output      float64 `yaml:"output" json:"output"`
}

// Cost is the price of u in USD.
func (p Price) Cost(u Usage) float64 {
	plain := u.Input - u.CacheRead - u.CacheWrite
	return (float64(plain)*p.Input +
		float64(u.CacheRead)*cmp.Or(p.CachedInput, p.Input) +
		float64(u.CacheWrite)*cmp.Or(p.CacheWrite, p.Input) +
		float64(u.Output)*p.Output) / 1e6
}

// Size is what a request tells of its tokens before it is sent.
type Size struct {
	Input     int64 // estimated, by the best count that knows no model
	Chars     int64 // characters of prompt text, which some providers charge by
	MaxOutput int64 // the request's cap over all its choices; 0 when it sets none
	NoOutput  bool  // embeddings and token counts generate nothing
}
