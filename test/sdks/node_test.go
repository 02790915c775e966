package sdks_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/weir/weir/internal/sim"
)

// findNode gives the program that can run a script with the SDK.
func findNode(t *testing.T, script string) string {
	node, noNode := exec.LookPath("node")
	_, noSDK := os.Stat("node/node_modules/openai")
	if err := errors.Join(noNode, noSDK); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("needs Node, and `npm ci` in test/sdks/node: ", err)
	}
	_, err := os.ReadFile(script) // so that a change to it voids the cached result
	must(t, err)
	return node
}

func TestOpenAINodeBatch(t *testing.T) {
	t.Parallel()
	node := findNode(t, "node/batch.js")
	weir, _ := vendor{Type: sim.Anthropic}.serve(t)
	if output, err := exec.CommandContext(t.Context(), node, "node/batch.js", weir.URL+"/v1", tenantKey).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestOpenAINode(t *testing.T) {
	t.Parallel()
	node := findNode(t, "node/check.js")
	for _, v := range vendors() {
		t.Run(string(v.Type), func(t *testing.T) {
			t.Parallel()
			weir, _ := v.serve(t)
			traits, err := json.Marshal(v)
			must(t, err)
			if output, err := exec.CommandContext(t.Context(), node, "node/check.js", weir.URL+"/v1", tenantKey, pixel, string(traits)).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
