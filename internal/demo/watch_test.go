package demo

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestShowHasSomethingForEachView(t *testing.T) {
	emptyTemp(t)
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- Show{Listen: "127.0.0.1:0", Cycle: 8 * time.Second}.Play(ctx, out)
		_ = out.Close()
	}()
	defer func() {
		if stop(); <-ended != nil {
			t.Error("the show ended in an error")
		}
	}()
	var url, key string
	for lines := bufio.NewScanner(printed); key == "" && lines.Scan(); {
		if _, value, ok := strings.Cut(lines.Text(), "Dashboard"); ok {
			url = strings.Trim(value, " /")
		} else if _, value, ok := strings.Cut(lines.Text(), "Admin key"); ok {
			key = strings.TrimSpace(value)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, printed) }()

	get := func(path string) string {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+path, nil)
		req.Header.Set("Authorization", "Bearer "+key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return string(body)
	}
	if page := get("/"); !strings.Contains(page, "<title>Weir") {
		t.Fatalf("%s gave %.200s", url, page)
	}
	for _, want := range []struct{ what, path, query string }{
		{"an overload", "status", `queue.tiers.#(tier=="batch").waiting`},
		{"a failed job", "jobs?status=failed", "data.#"},
		{"a failed webhook", "webhooks/failed", "data.#"},
		{"an outage", "status", `models.#(name=="gpt-4o").recent.errors`},
		{"a failover", "status", `models.#(name=="claude-sonnet").recent.fallbacks`},
	} {
		weirtest.Eventually(t, want.what, func() bool { return gjson.Get(get("/admin/v1/"+want.path), want.query).Int() > 0 })
	}
}

func TestShowNamesTheWayOutOfABusyPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	if err := (Show{Listen: taken.Addr().String()}).Play(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("got %v", err)
	}
}
