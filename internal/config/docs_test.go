package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/budget"
)

func everyVariable(name string) (string, bool) {
	if service, ok := strings.CutSuffix(name, "_URL"); ok {
		return strings.ToLower(service) + "://127.0.0.1", true
	}
	return "value-of-" + name, true
}

func TestExamplesLoad(t *testing.T) {
	files, _ := filepath.Glob("../../examples/*.yaml")
	if len(files) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range files {
		roles := []Role{RoleServer, RoleRun}
		if filepath.Base(file) == "fleet.yaml" {
			roles = append(roles, RoleDispatcher, RoleWorker)
		}
		for _, role := range roles {
			c, err := Load(file, true, role, everyVariable)
			if err == nil && role == RoleServer {
				err = c.CheckListen(c.Listen)
			}
			if err != nil {
				t.Errorf("%s as %s: %v", file, role, err)
			}
		}
	}
}

func manual(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestManualsExamples(t *testing.T) {
	text := manual(t)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(text, -1)
	for _, block := range blocks {
		if _, err := Parse("block", []byte(block[1]), RoleServer, everyVariable); err != nil {
			t.Error(err)
		}
	}
	slipped := strings.NewReplacer("provider: openai", "provider: opnai", "tpm", "tmp").Replace(blocks[0][1])
	if _, err := Parse("weir.yaml", []byte(slipped), RoleServer, everyVariable); err == nil || !strings.Contains(text, err.Error()) {
		t.Errorf("the manual does not show this error:\n%v", err)
	}
}

func TestManualHasEveryKeyAndDefault(t *testing.T) {
	text := manual(t)
	var walk func(prefix string, of reflect.Type)
	walk = func(prefix string, of reflect.Type) {
		for f := range fields(reflect.New(of).Elem()) {
			name, inner, under := prefix+f.key, f.value.Type(), prefix+f.key+"."
			switch inner.Kind() {
			case reflect.Map:
				inner, under = inner.Elem(), ""
			case reflect.Slice:
				inner, under = inner.Elem(), name+"[]."
			case reflect.Pointer:
				inner = inner.Elem()
			}
			if inner == reflect.TypeFor[budget.Limits]() {
				under = ""
			}
			if inner.Kind() == reflect.Struct && inner != reflect.TypeFor[Secret]() {
				walk(under, inner)
				continue
			}
			want := "`" + name + "`"
			if value, ok := f.tag.Lookup("default"); ok {
				want += " | `" + value + "`"
			}
			if !strings.Contains(text, want) {
				t.Errorf("the manual lacks %s", want)
			}
		}
	}
	walk("", reflect.TypeFor[Config]())
}
