package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// drainOf reads shutdown.drain from the text of a weir.yaml.
func drainOf(t *testing.T, config string) time.Duration {
	t.Helper()
	match := regexp.MustCompile(`drain: (\S+)`).FindStringSubmatch(config)
	if match == nil {
		t.Fatal("the config sets no shutdown.drain")
	}
	drain, err := time.ParseDuration(match[1])
	must(t, err)
	return drain
}

// freshSecrets gives the lines that secrets.sh writes.
func freshSecrets(t *testing.T) []string {
	t.Helper()
	dir := t.TempDir()
	script, err := os.ReadFile("../compose/secrets.sh")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "secrets.sh"), script, 0o600))
	must(t, exec.Command("sh", filepath.Join(dir, "secrets.sh")).Run())
	env, err := os.ReadFile(filepath.Join(dir, ".env"))
	must(t, err)
	return strings.Fields(string(env))
}

func load(t *testing.T, env []string) (*types.Project, error) {
	t.Helper()
	options, err := cli.NewProjectOptions([]string{"../compose/compose.yaml"}, cli.WithEnv(env))
	must(t, err)
	return options.LoadProject(t.Context())
}

func TestComposeNeedsEverySecret(t *testing.T) {
	env := freshSecrets(t)
	for i, line := range env {
		name, _, _ := strings.Cut(line, "=")
		if _, err := load(t, append(env[:i:i], env[i+1:]...)); err == nil || !strings.Contains(err.Error(), "secrets.sh") {
			t.Errorf("without %s: %v", name, err)
		}
	}
}

func TestComposeIsSafe(t *testing.T) {
	project, err := load(t, freshSecrets(t))
	must(t, err)
	config, err := os.ReadFile("../compose/weir/weir.yaml")
	must(t, err)
	pinned := regexp.MustCompile(`:v?\d+\.\d+\.\d+`)
	for name, s := range project.Services {
		if s.Build == nil && !pinned.MatchString(s.Image) {
			t.Errorf("%s: %q is not pinned", name, s.Image)
		}
		if s.HealthCheck == nil && name != "collector" {
			t.Errorf("%s has no health check", name)
		}
		if len(s.CapDrop) != 1 || s.CapDrop[0] != "ALL" {
			t.Errorf("%s keeps capabilities", name)
		}
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %s beyond loopback", name, port.Published)
			}
		}
		for _, v := range s.Volumes {
			if _, err := os.Stat(v.Source); v.Type == types.VolumeTypeBind && (err != nil || !v.ReadOnly) {
				t.Errorf("%s: %s is missing or writable", name, v.Source)
			}
		}
	}
	for _, name := range []string{"dispatcher-1", "dispatcher-2", "worker"} {
		if grace := project.Services[name].StopGracePeriod; grace == nil || time.Duration(*grace) <= drainOf(t, string(config)) {
			t.Errorf("%s is killed before it has drained", name)
		}
	}
}
