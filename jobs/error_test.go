package jobs_test

import (
	"bytes"
	"os"
	"regexp"
	"testing"
)

func TestManualListsEveryCode(t *testing.T) {
	source, err := os.ReadFile("error.go")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../docs/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	codes := regexp.MustCompile(`Code += "(\w+)"`).FindAllSubmatch(source, -1)
	if len(codes) == 0 {
		t.Fatal("found no codes")
	}
	for _, code := range codes {
		if !bytes.Contains(manual, []byte("| `"+string(code[1])+"`")) {
			t.Errorf("docs/errors.md does not list %s", code[1])
		}
	}
}
