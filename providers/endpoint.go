package providers

import "fmt"

// Endpoint is the path that a caller used. It fixes the dialect of the
// request, the answer and any error.
type Endpoint string

// The paths that live calls and jobs take.
const (
	Chat        Endpoint = "/v1/chat/completions"
	Embeddings  Endpoint = "/v1/embeddings"
	Responses   Endpoint = "/v1/responses"
	Messages    Endpoint = "/v1/messages"
	CountTokens Endpoint = "/v1/messages/count_tokens"
)

// ParseEndpoint reads a job's endpoint. The empty string is [Chat].
func ParseEndpoint(path string) (Endpoint, error) {
	switch e := Endpoint(path); e {
	case "":
		return Chat, nil
	case Chat, Embeddings, Responses, Messages, CountTokens:
		return e, nil
	}
	return "", fmt.Errorf("unknown endpoint %.80q; use %s, %s, %s, %s or %s",
		path, Chat, Embeddings, Responses, Messages, CountTokens)
}

func (e Endpoint) anthropic() bool { return e == Messages || e == CountTokens }
