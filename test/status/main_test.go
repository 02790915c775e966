// Package status_test looks at a running Weir as its operator does.
package status_test

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/weir/weir/internal/cli"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// asProgram makes the test binary the weir program.
const asProgram = "WEIR_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Weir())
	}
	weirtest.Main(m)
}

const twoTenants = "admin_key: admin-secret\ntenants: {acme: {key: acme-secret}, beta: {key: beta-secret}}\n"

func hello() string { return weirtest.Chat("chat", "Hello") }

// admin makes an operator's request, which must be answered with the given status.
func admin[T any](t *testing.T, p *weirtest.Process, method, path string, code int) (answer T) {
	t.Helper()
	r := p.As("admin-secret").Do(method, "/admin/v1"+path, "")
	if err := json.Unmarshal([]byte(r.Body), &answer); err != nil || r.Status != code {
		t.Fatalf("%s %s gave %d %.500s, want %d (%v)", method, path, r.Status, r.Body, code, err)
	}
	return answer
}

// until gives the first snapshot of which holds is true.
func until(t *testing.T, p *weirtest.Process, what string, holds func(*status.Snapshot) bool) (snap *status.Snapshot) {
	t.Helper()
	weirtest.Eventually(t, what, func() bool {
		r := p.As("admin-secret").Do(http.MethodGet, "/admin/v1/status", "")
		snap = &status.Snapshot{}
		return r.Status == http.StatusOK && json.Unmarshal([]byte(r.Body), snap) == nil && holds(snap)
	})
	return snap
}

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s = %v, want %v", what, got, expected)
	}
}
