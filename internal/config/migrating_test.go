package config

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Readers copy these whole, so each must pass weir check with no variable set, and start a server once they are.
func TestMigrationGuidesConfigs(t *testing.T) {
	text, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1) {
		if strings.HasPrefix(string(block[1]), "# LiteLLM") {
			continue
		}
		checked++
		if _, err := Parse("block", block[1], RoleCheck, func(string) (string, bool) { return "", false }); err != nil {
			t.Error(err)
		}
		if _, err := Parse("block", block[1], RoleServer, everyVariable); err != nil {
			t.Error(err)
		}
	}
	if checked == 0 {
		t.Error("the guide has no config")
	}
}
