package sim

// Type is the vendor that a Server imitates.
type Type string

// The vendors. Compatible is a plain server of OpenAI's dialect with no quirks.
const (
	OpenAI     Type = "openai"
	Azure      Type = "azure"
	Anthropic  Type = "anthropic"
	Gemini     Type = "gemini"
	Mistral    Type = "mistral"
	Compatible Type = "compatible"
	VLLM       Type = "vllm"
	Ollama     Type = "ollama"
	DeepSeek   Type = "deepseek"
	Qwen       Type = "qwen"
	Groq       Type = "groq"
	OpenRouter Type = "openrouter"
)

// Types lists every vendor.
func Types() []Type {
	return []Type{OpenAI, Azure, Anthropic, Gemini, Mistral, Compatible, VLLM, Ollama, DeepSeek, Qwen, Groq, OpenRouter}
}

// BasePath is what follows the host in the base URL that a client of this
// vendor is given. It is empty for Azure, Anthropic and Gemini, whose SDKs add the rest.
func (t Type) BasePath() string {
	if t == Azure || t == Anthropic || t == Gemini {
		return ""
	}
	v, _ := t.vendor()
	return v.prefix
}

// vendor holds the differences between vendors that are plain data.
type vendor struct {
	prefix     string // of the paths in OpenAI's dialect
	charging   Charging
	embeddings bool
	responses  bool
	freeCache  bool   // cache reads draw on no limit
	queues     bool   // calls beyond the concurrency limit wait
	reasoning  string // the chat field that carries reasoning text, if any does
	keepAlive  string // sent while a stream waits for its first token
	usageLast  bool   // a stream's finishing chunk has usage, asked for or not
	wholeTools bool   // a streamed tool call comes in one chunk
}

func (t Type) vendor() (vendor, bool) {
	switch t {
	case OpenAI, "":
		return vendor{prefix: "/v1", charging: UpFront, embeddings: true, responses: true}, true
	case Azure:
		return vendor{prefix: "/openai/v1", charging: PerMinute, embeddings: true, responses: true}, true
	case Anthropic:
		return vendor{prefix: "/v1", charging: OnUsage, freeCache: true}, true
	case Gemini:
		return vendor{prefix: "/v1beta/openai", charging: InputOnly, embeddings: true, wholeTools: true}, true
	case Mistral:
		return vendor{prefix: "/v1", charging: OnUsage, embeddings: true, usageLast: true, wholeTools: true}, true
	case Compatible:
		return vendor{prefix: "/v1", charging: OnUsage, embeddings: true, responses: true, reasoning: "reasoning_content"}, true
	case VLLM:
		return vendor{prefix: "/v1", charging: OnUsage, embeddings: true, responses: true, queues: true, reasoning: "reasoning"}, true
	case Ollama:
		return vendor{prefix: "/v1", charging: OnUsage, embeddings: true, responses: true, queues: true, reasoning: "reasoning", wholeTools: true}, true
	case DeepSeek:
		return vendor{prefix: "/v1", charging: OnUsage, reasoning: "reasoning_content", keepAlive: ": keep-alive\n\n", usageLast: true}, true
	case Qwen:
		return vendor{prefix: "/compatible-mode/v1", charging: OnUsage, embeddings: true, reasoning: "reasoning_content"}, true
	case Groq:
		return vendor{prefix: "/openai/v1", charging: OnUsage, responses: true, freeCache: true, reasoning: "reasoning", wholeTools: true}, true
	case OpenRouter:
		return vendor{prefix: "/api/v1", charging: OnUsage, embeddings: true, responses: true, reasoning: "reasoning", keepAlive: ": OPENROUTER PROCESSING\n\n", usageLast: true}, true
	}
	return vendor{}, false
}
