// Package browser drives a real Chromium in tests.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv/weirtest"
)

// Tab is the one tab of a browser that lives as long as its test.
type Tab struct {
	*testing.T
	Ctx context.Context // for chromedp
}

// Open starts a browser with a screen of the given size. With no chromium installed the test is
// skipped, or fails when CI=true.
func Open(t *testing.T, width, height int64) Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	tab := Tab{T: t}
	tab.Must(err)
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program), chromedp.WSURLReadTimeout(weirtest.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for flag := range strings.FieldsSeq("headless hide-scrollbars disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-dev-shm-usage") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	tab.Ctx = ctx
	tab.Do(chromedp.EmulateViewport(width, height))
	return tab
}

// Must ends the test at an error.
func (b Tab) Must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Do runs steps that must succeed.
func (b Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.Must(chromedp.Do(b.Ctx, steps...))
}

// Eval gives the value of an expression, or of the promise that it makes, as text.
func (b Tab) Eval(script string) string {
	b.Helper()
	value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	b.Must(err)
	return value
}

// Text is that of the first element that matches, or "undefined".
func (b Tab) Text(selector string) string {
	b.Helper()
	return b.Eval(fmt.Sprintf("document.querySelector(%q)?.textContent", selector))
}

// CheckLooks holds the page to having two themes and fitting the screen's width. With WEIR_SCREENSHOTS
// set to a folder, it leaves pictures there.
func (b Tab) CheckLooks(name string) {
	b.Helper()
	grounds := map[string]bool{}
	for _, theme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
		b.Must(err)
		grounds[b.Eval("getComputedStyle(document.body).backgroundColor")] = true
		if dir := os.Getenv("WEIR_SCREENSHOTS"); dir != "" {
			b.Eval("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
			picture, err := chromedp.Run(b.Ctx, chromedp.FullScreenshot(100))
			b.Must(err)
			b.Must(os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), picture, 0o600))
		}
	}
	if overflows := b.Eval("document.documentElement.scrollWidth > innerWidth"); len(grounds) != 2 || overflows != "false" {
		b.Errorf("%s: backgrounds %v, wider than the screen: %s", name, grounds, overflows)
	}
}
