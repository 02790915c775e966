package control_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	example := filepath.Join("..", "..", "examples", "failover.yaml")
	contains(t, weir(t, 0, "check", example), "is valid", "${OPENAI_API_KEY}", "gpt-4o tpm", "local has a context window of 32768")
	if plan := gjson.Parse(weir(t, 1, "check", "-c", example, "--strict", "--json", "--input-tokens", "500")); plan.Get(`models.#(name=="gpt-4o").requests_per_minute`).Int() != 60 {
		t.Errorf("got %s", plan.Raw)
	}
	contains(t, weir(t, 2, "check", example, "--role", "server"), "OPENAI_API_KEY is not set")

	bad := filepath.Join(t.TempDir(), "weir.yaml")
	const yaml = "listen: 0.0.0.0:80\nproviders: {p: {type: openai, keys: [{secret: $KEY}]}}\nmodels: {m: {provider: q, limits: {rpm: \"${RPM}\"}}}\n"
	if err := os.WriteFile(bad, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	if v := gjson.Parse(weir(t, 2, "check", bad, "--json")); v.Get("valid").Bool() || v.Get("errors.#").Int() != 4 {
		t.Errorf("got %s", v.Raw)
	}
}
