package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/providers"
)

// fromEnvironment stands in for the absent file, with the variables that the providers' SDKs read.
func fromEnvironment(absent string, role Role, lookupEnv func(string) (string, bool)) (*Config, error) {
	if role == RoleDispatcher || role == RoleWorker {
		return nil, fmt.Errorf("there is no %s, and a %s needs a config with nats.url; name one with -c (see examples/fleet.yaml), or run weir serve", absent, role)
	}
	c, r := &Config{AnyModel: true, Origin: Origin{Role: role, sources: newSources(false)}}, newReport("")
	d := decoder{report: r, role: role}
	d.decodeStruct(&node{shape: null}, reflect.ValueOf(c).Elem(), nil)
	c.Providers = map[string]Provider{}
	for _, source := range []struct {
		key, baseURL string
		kind         providers.Type
	}{
		{"OPENAI_API_KEY", "OPENAI_BASE_URL", providers.OpenAI},
		{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", providers.Anthropic},
		{"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", providers.Gemini},
	} {
		secret, _ := lookupEnv(source.key)
		if secret == "" {
			continue
		}
		key := Key{Account: defaultAccount}
		if err := key.Secret.set(secret); err != nil {
			r.add(top(source.key), "%v", err)
		}
		baseURL, _ := lookupEnv(source.baseURL)
		if baseURL = strings.TrimSpace(baseURL); baseURL != "" {
			r.checkURL(top(source.baseURL), baseURL, "http", "https")
			r.checkBaseURL(top(source.baseURL), baseURL)
		}
		c.Providers[string(source.kind)] = Provider{Type: source.kind, BaseURL: baseURL, Keys: []Key{key}}
	}
	if len(c.Providers) == 0 {
		return nil, fmt.Errorf("there is no %s and no provider key; set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, name a config with -c, or try weir demo, which needs neither", absent)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	c.complete("")
	return c, nil
}

// owner names the provider that a model belongs to when there is no config file.
func (c *Config) owner(model string) (string, bool) {
	if model == "" || len(model) > maxName {
		return "", false
	}
	if len(c.Providers) == 1 {
		for name := range c.Providers {
			return name, true
		}
	}
	name := string(providers.TypeOf(model))
	_, ok := c.Providers[name]
	return name, ok
}
