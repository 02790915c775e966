package providers

import (
	"fmt"
	"strings"

	"github.com/weir/weir/budget"
)

// Type is a provider's wire format and its way of charging.
type Type string

// The values of a provider's `type` in the config.
const (
	OpenAI     Type = "openai"
	Azure      Type = "azure"
	Anthropic  Type = "anthropic"
	Gemini     Type = "gemini"
	Mistral    Type = "mistral"
	Compatible Type = "compatible"
)

// ParseType reads a provider's type, in any letter case.
func ParseType(name string) (Type, error) {
	switch t := Type(strings.ToLower(name)); t {
	case OpenAI, Azure, Anthropic, Gemini, Mistral, Compatible:
		return t, nil
	}
	return "", fmt.Errorf("unknown provider type %.80q; use openai, azure, anthropic, gemini, mistral or compatible", name)
}

// TypeOf says which provider a bare model name belongs to when no config does.
func TypeOf(model string) Type {
	switch {
	case strings.HasPrefix(model, "claude-"):
		return Anthropic
	case strings.HasPrefix(model, "gemini-"):
		return Gemini
	}
	return OpenAI
}

// DefaultBaseURL is the base URL that the provider's own SDK starts with.
// Azure and Compatible have none.
func (t Type) DefaultBaseURL() string {
	switch t {
	case OpenAI:
		return "https://api.openai.com/v1"
	case Anthropic:
		return "https://api.anthropic.com"
	case Gemini:
		return "https://generativelanguage.googleapis.com"
	case Mistral:
		return "https://api.mistral.ai"
	}
	return ""
}

// Rule is how providers of this type charge a call against their limits.
func (t Type) Rule() budget.Rule {
	switch t {
	case OpenAI:
		return budget.OpenAIRule()
	case Azure:
		return budget.AzureRule()
	case Anthropic:
		return budget.AnthropicRule()
	case Gemini:
		return budget.GeminiRule()
	case Mistral:
		return budget.MistralRule()
	}
	return budget.CompatibleRule()
}
