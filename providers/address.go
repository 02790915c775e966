package providers

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// The API versions used when neither the target nor the caller names one.
const (
	azureVersion     = "2025-04-01-preview"
	anthropicVersion = "2023-06-01"
	geminiVersion    = "v1beta"
)

func (a *attempt) httpRequest(ctx context.Context, body []byte) (*http.Request, *Failure) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url(), bytes.NewReader(body))
	if err != nil || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, failure(Unreachable, "the provider's base_url is not an http or https URL; correct it")
	}
	key := a.target.Key
	if strings.ContainsFunc(key, unicode.IsControl) {
		return nil, failure(BadKey, "the provider's key holds a line break or another control character; correct it")
	}

	h := req.Header
	h["Content-Type"] = []string{"application/json"}
	h["User-Agent"] = []string{"weir"}
	switch t := a.target.Type; {
	case key == "":
	case t == Azure:
		h["Api-Key"] = []string{key}
	case t == Anthropic:
		h["X-Api-Key"] = []string{key}
	case t == Gemini:
		h["X-Goog-Api-Key"] = []string{key}
	default:
		h["Authorization"] = []string{"Bearer " + key}
	}
	a.passOn(h, "Traceparent", "Tracestate")
	if a.target.Type == Anthropic || a.Endpoint.anthropic() {
		h["Anthropic-Version"] = []string{a.anthropicVersion()}
		a.passOn(h, "Anthropic-Beta")
	} else if a.target.Type != Gemini {
		a.passOn(h, "Openai-Beta")
	}
	return req, nil
}

func (a *attempt) passOn(h http.Header, names ...string) {
	for _, name := range names {
		if values := a.Header[name]; len(values) > 0 {
			h[name] = values
		}
	}
}

// anthropicVersion is the caller's own only when the caller wrote the body.
func (a *attempt) anthropicVersion() string {
	if v := first(a.Header, "Anthropic-Version"); v != "" && a.Endpoint.anthropic() {
		return v
	}
	if a.target.Type == Anthropic {
		return cmp.Or(a.target.APIVersion, anthropicVersion)
	}
	return anthropicVersion
}

// url takes a base URL with or without the version that the provider's SDK would add.
func (a *attempt) url() string {
	t := a.target
	base := strings.TrimRight(t.BaseURL, "/")
	path := strings.TrimPrefix(string(a.Endpoint), "/v1")
	switch t.Type {
	case Anthropic:
		if a.Endpoint == Chat {
			path = "/messages"
		}
		return strings.TrimSuffix(base, "/v1") + "/v1" + path
	case Mistral:
		return strings.TrimSuffix(base, "/v1") + "/v1" + path
	case Azure:
		if strings.HasSuffix(base, "/openai/v1") {
			return base + path
		}
		if a.Endpoint != Responses {
			path = "/deployments/" + url.PathEscape(t.Upstream) + path
		}
		return strings.TrimSuffix(base, "/openai") + "/openai" + path + "?api-version=" + url.QueryEscape(cmp.Or(t.APIVersion, azureVersion))
	case Gemini:
		verb := ":generateContent"
		if a.Endpoint == Embeddings {
			verb = ":batchEmbedContents"
		} else if a.Needs.Has(Stream) {
			verb = ":streamGenerateContent?alt=sse"
		}
		version := "/" + cmp.Or(t.APIVersion, geminiVersion)
		return strings.TrimSuffix(base, version) + version + "/models/" + url.PathEscape(strings.TrimPrefix(t.Upstream, "models/")) + verb
	}
	return base + path
}
