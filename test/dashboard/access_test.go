package dashboard_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/sim"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func TestWhoGetsIn(t *testing.T) {
	const key, tenants = "s3cret", "tenants: {acme: {key: acme-key}}\n"
	config := weirtest.NewProvider(t, sim.Config{}).Config("")
	guarded, closed := weirtest.Serve(t, config+tenants+"admin_key: "+key), weirtest.Serve(t, config+tenants)
	p := newPage(t)
	p.refusals.Store(true)

	p.Do(chromedp.Navigate(closed.URL))
	p.see("main", "The dashboard is closed", "set admin_key")

	p.Do(chromedp.Navigate(guarded.URL + "/#/tenants"))
	p.await(`document.activeElement.name === "key"`)
	p.enter("[name=key]", "acme-key"+kb.Enter)
	p.see("[role=alert]", "not this Weir's admin key")
	p.look("sign-in")
	p.enter("[name=key]", key+kb.Enter)
	p.see("tbody tr", "acme")
	if seen := p.Eval(`[location.href, document.cookie, JSON.stringify(localStorage), ...performance.getEntries().map((e) => e.name)]`); strings.Contains(seen, "s3cret") {
		t.Errorf("the key is in %s", seen)
	}

	p.press("Switch between light and dark")
	p.Do(chromedp.Reload())
	p.see("tbody tr", "acme")
	p.await(`getComputedStyle(document.body).colorScheme === "dark"`)
	p.press("Sign out")
	p.see("h1", "Sign in")
	p.Do(chromedp.Reload())
	p.see("h1", "Sign in")
}

func TestFromAFirstJobToALostServer(t *testing.T) {
	w := weirtest.Serve(t, strings.Replace(weirtest.NewProvider(t, sim.Config{}).Config(""), "{chat:", `{"it's $HOME":`, 1))
	p := newPage(t)
	p.Do(chromedp.Navigate(w.URL))
	p.see(".empty", "Weir is ready for work")
	p.look("empty")
	p.press("Webhooks")
	p.see(".empty", "Nothing has been given up")
	p.press("Jobs")
	p.see(".empty", "No jobs yet")
	if _, err := exec.LookPath("curl"); err != nil {
		w.Submit(weirtest.Chat("it's $HOME", "Hello"))
	} else if out, err := exec.CommandContext(t.Context(), "sh", "-c", p.Text(".empty pre")).Output(); err != nil || !strings.Contains(string(out), `"completed"`) {
		t.Fatalf("%s gave %s (%v)", p.Text(".empty pre"), out, err)
	}
	p.see("tbody tr", "Completed", "it's $HOME")
	p.press("Overview")
	p.see(".finding", "No limit binds")

	// A headless tab is never hidden, so the page is only told that it is.
	p.Eval(`(window.asked = 0, window.fetch = ((real) => (...args) => (asked++, real(...args)))(fetch), Object.defineProperty(document, "hidden", {value: true, configurable: true}))`)
	time.Sleep(1500 * time.Millisecond) // longer than between two polls
	if asked := p.Eval("asked"); asked != "0" {
		t.Errorf("a hidden tab made %s requests", asked)
	}
	p.Eval("delete document.hidden")
	p.await("asked > 0")

	p.refusals.Store(true)
	w.StopNATS()
	p.see(".top", "Stale", "What you see is from")
	w.StartNATS()
	p.see(".pulse", "Live")
	w.Stop(0)
	p.see(".top", "Unreachable", "Weir does not answer", "What you see is from")
	p.see(".finding", "No limit binds")
	p.look("unreachable")
}

func TestADispatcherThatDoesNotLeadShowsTheFleet(t *testing.T) {
	fleet := weirtest.NewFleet(t, weirtest.NewProvider(t, sim.Config{}).Config(""))
	fleet.Dispatcher().Submit(weirtest.Chat("chat", "Hello"))
	second := fleet.Dispatcher()
	p := newPage(t)
	p.Do(chromedp.Navigate(second.URL))
	p.see(".finding", "No worker is running", "Keeps 1 request waiting")
	p.press("Fleet")
	p.see("main", "No worker is running", "Stands by")
	p.look("no-workers")
	fleet.Worker()
	p.see(".tile", "Workers 1 running")
}
