// Package dashboard_test uses the dashboard in a real browser. Its tests run one at a time, as a browser is heavy.
package dashboard_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testenv/browser"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// markup would make an element, and run a script, if it were ever taken for HTML.
const markup = `<img src=x onerror=alert(1)><marquee>&amp;`

// Widths of screens. leastWide is the smallest that gets the wide layout.
const wide, leastWide, narrow = 1280, 961, 360

// page is the dashboard in a tab. Anything on its console fails the test.
type page struct {
	browser.Tab
	refusals *atomic.Bool // the test is provoking failed requests, which the browser logs by itself
}

// newPage must come after the servers that it will visit, so that it is closed before them.
func newPage(t *testing.T) page {
	p := page{browser.Open(t, wide, 800), new(atomic.Bool)}
	ctx, stop := context.WithCancel(p.Ctx)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if expected := m.Source == "network" && strings.Contains(m.URL, "/admin/v1/") && p.refusals.Load(); !expected && m.Type != "debug" {
				t.Errorf("on the console: %v (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
	})
	return p
}

// await waits for an expression to be true.
func (p page) await(expression string) {
	p.Helper()
	for deadline := time.Now().Add(weirtest.Patience); p.Eval("Boolean("+expression+")") != "true"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("never came true: %s\nThe page says:\n%s", expression, strings.Join(strings.Fields(p.Eval("document.body.innerText")), " "))
		}
	}
}

// see waits for one element that matches selector to show all of texts, in order.
func (p page) see(selector string, texts ...string) {
	p.Helper()
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	p.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => new RegExp(%q).test(e.innerText.replace(/\s+/g, " ")))`, selector, strings.Join(texts, ".*")))
}

// press uses the keyboard on the link or button of that name. An open dialog hides the others.
func (p page) press(name string) {
	p.Helper()
	p.await(fmt.Sprintf(`[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button")]
		.find((e) => (e.ariaLabel ?? e.textContent) === %q && (e.focus(), document.activeElement === e))`, name))
	p.Do(chromedp.KeyEvent(kb.Enter))
}

// enter types over what a field holds.
func (p page) enter(selector, keys string) {
	p.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)", selector))
	p.Eval(fmt.Sprintf("((field) => (field.focus(), field.select?.()))(document.querySelector(%q))", selector))
	p.Do(chromedp.KeyEvent(keys))
}

// confirm answers the open dialog, and waits for the report.
func (p page) confirm(verb, report string) {
	p.Helper()
	p.press(verb)
	p.see("#toasts", report)
	p.await(`!document.querySelector("dialog")`)
}

// signIn is the first thing done at a Weir that has an admin key.
func (p page) signIn(url, key string) {
	p.Helper()
	p.refusals.Store(true)
	p.Do(chromedp.Navigate(url))
	p.enter("[name=key]", key+kb.Enter)
	p.see(".pulse", "Live")
	p.refusals.Store(false)
}

// polled waits until the status has been read n more times.
func (p page) polled(n int) {
	p.Helper()
	p.Eval("performance.clearResourceTimings()")
	p.await(fmt.Sprintf(`performance.getEntriesByType("resource").filter((r) => r.name.endsWith("/status")).length >= %d`, n))
}

// resize returns once the charts have followed, which they do a frame later.
func (p page) resize(width, height int64) {
	p.Helper()
	p.Do(chromedp.EmulateViewport(width, height))
	p.Eval("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
}

// look checks the view as it stands on a desk and on a phone, in both themes.
func (p page) look(name string) {
	p.Helper()
	p.resize(leastWide, 800)
	if p.Eval("document.documentElement.scrollWidth > innerWidth") != "false" {
		p.Errorf("%s is wider than a screen of %d", name, leastWide)
	}
	p.resize(narrow, 720)
	p.CheckLooks(name + "-narrow")
	p.resize(wide, 800)
	p.CheckLooks(name + "-wide")
	if made := p.Eval(`document.querySelectorAll("marquee, img[src=x]").length`); made != "0" {
		p.Errorf("%s: text became %s elements", name, made)
	}
	if hole := p.Eval(`document.body.innerText.match(/.*\b(undefined|NaN|null|false|Infinity|Invalid|object Object)\b.*/)?.[0] ?? ""`); hole != "" {
		p.Errorf("%s shows %q", name, hole)
	}
}
