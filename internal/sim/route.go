package sim

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// route returns the metered endpoint that a request names, or nil.
func (x *exchange) route(r *http.Request) endpoint {
	path := r.URL.Path
	rest, ok := strings.CutPrefix(path, x.vendor.prefix)
	x.openAIPath = ok
	if r.Method != http.MethodPost {
		return nil
	}
	switch x.cfg.Type {
	case Anthropic:
		if path != "/v1/messages" {
			return nil
		}
		return &messages{exchange: x}
	case Gemini:
		if version, named, _ := strings.Cut(path, "/models/"); oneOf(version, "/v1 /v1beta") {
			return x.routeGemini(named)
		}
	case Azure:
		if named, found := strings.CutPrefix(path, "/openai/deployments/"); found && r.URL.Query().Get("api-version") != "" {
			x.model, rest, ok = strings.Cut(named, "/")
			rest = "/" + rest
		} else if path == "/openai/responses" && r.URL.Query().Get("api-version") != "" {
			rest, ok = "/responses", true
		}
	case DeepSeek:
		ok = true // it serves with and without /v1
	}
	switch {
	case !ok:
	case rest == "/chat/completions":
		return &chat{exchange: x}
	case rest == "/embeddings" && x.vendor.embeddings:
		return &embeddings{exchange: x}
	case rest == "/responses" && x.vendor.responses:
		return &responses{exchange: x}
	}
	return nil
}

func (x *exchange) routeGemini(named string) endpoint {
	var method string
	x.model, method, _ = strings.Cut(named, ":")
	switch method {
	case "generateContent", "streamGenerateContent":
		x.stream, x.blocksIn200 = method != "generateContent", true
		return &generation{exchange: x}
	case "embedContent", "batchEmbedContents":
		return &geminiEmbeddings{exchange: x, batch: method != "embedContent"}
	}
	return nil
}

// serveUnmetered answers what is no model call, and so is neither limited nor counted.
func (x *exchange) serveUnmetered(r *http.Request, no *refusal) {
	path := r.URL.Path
	switch {
	case no != nil:
	case r.Method == http.MethodGet && path == x.vendor.prefix+"/models":
		x.put(`{"object":"list","has_more":false,"data":[`)
		for i, name := range slices.Sorted(maps.Keys(x.cfg.Models)) {
			x.put(comma(i), `{"id":`, quote(name), `,"object":"model","type":"model","created":0,"owned_by":"sim"}`)
		}
		x.put("]}")
	case r.Method == http.MethodPost && path == "/v1/messages/count_tokens" && x.cfg.Type == Anthropic:
		if _, no = x.read(r, &messages{exchange: x, counting: true}); no == nil {
			x.put(`{"input_tokens":`, itoa(x.input), "}")
		}
	default:
		no = &refusal{kind: NotFound, message: "Unknown request URL: " + r.Method + " " + path + ". The base URL's path for " +
			string(x.cfg.Type) + " is " + x.cfg.Type.BasePath() + "/.", code: "unknown_url"}
	}
	if no != nil {
		x.refuse(no)
	} else {
		x.head(http.StatusOK, jsonType)
	}
	x.send()
}
