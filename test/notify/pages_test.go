package notify_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
)

// phone is a browser with a small screen.
type phone struct {
	*testing.T
	ctx context.Context
}

func newPhone(t *testing.T) phone {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(program(t, "chromium")), chromedp.WSURLReadTimeout(weirtest.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-dev-shm-usage") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(360, 640)))
	return phone{t, ctx}
}

func (p phone) eval(script string) string {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
	must(p.T, err)
	return value
}

func (p phone) text(selector string) string {
	return p.eval(fmt.Sprintf("document.querySelector(%q)?.textContent", selector))
}

// check holds the page to its looks in both themes. With WEIR_SCREENSHOTS set to a folder, it leaves pictures there.
func (p phone) check(name string) {
	p.Helper()
	grounds := map[string]bool{}
	for _, theme := range []string{"dark", "light"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
		must(p.T, err)
		grounds[p.eval("getComputedStyle(document.body).backgroundColor")] = true
		if dir := os.Getenv("WEIR_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			must(p.T, err)
			must(p.T, os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), picture, 0o600))
		}
	}
	if overflows := p.eval("document.documentElement.scrollWidth > innerWidth"); len(grounds) != 2 || overflows != "false" {
		p.Errorf("%s: backgrounds %v, wider than the screen: %s", name, grounds, overflows)
	}
}

func (p phone) wantAnswer(answer string) {
	p.Helper()
	weirtest.Eventually(p, "the answer is shown", func() bool { return p.text("#answer") != "undefined" })
	if got, elements, title := p.text("#answer"), p.eval(`document.querySelectorAll("main img, main b, main script").length`), p.text("title"); got != answer || elements != "0" || title != "Your answer is ready" {
		p.Errorf("the page %q shows %q, with %s elements made of it", title, got, elements)
	}
}

func TestWaitingPageCountsDownThenShowsTheMailedAnswer(t *testing.T) {
	t.Parallel()
	browser, mail := newPhone(t), receivers.NewMailServer(t, receivers.Plain)
	w := cluster(t, fmt.Sprintf("public_url: %s/\nadmin_key: admin\nnotify: {email: {smtp: 'smtp://%s', from: weir@example.com}}", publicURL, mail.Address)).Serve()
	admin := w.As("admin")
	acme := w.As(admin.Do(http.MethodPost, "/admin/v1/tenants", `{"name":"acme","limits":{"rpm":1}}`).Get("key").Str)
	acme.Await(acme.Submit(hello()).ID)
	ahead := acme.Submit(hello())
	request, answer := saying(markup)
	job := acme.Submit(request, to("email", "someone@example.com"))

	must(t, chromedp.Do(browser.ctx, chromedp.Navigate(behind(w, job.URL))))
	browser.eval("window.loadedOnce = true")
	first := browser.text("#countdown")
	if place := browser.text("#position"); place != "2" || !regexp.MustCompile(`^\d+:\d\d$`).MatchString(first) {
		t.Fatalf("place %s, countdown %s, for %s: %s", place, first, job.JSON(), browser.text("main"))
	}
	weirtest.Eventually(t, "the countdown moves", func() bool { return browser.text("#countdown") != first })
	browser.check("waiting")
	acme.Do(http.MethodPost, "/v1/jobs/"+ahead.ID+"/cancel", "")
	weirtest.Eventually(t, "the line moves", func() bool { return browser.text("#position") == "1" })
	admin.Do(http.MethodPatch, "/admin/v1/tenants/acme", `{"limits":{"rpm":0}}`)
	if browser.wantAnswer(answer); browser.eval("window.loadedOnce") != "true" {
		t.Error("the page was loaded again")
	}

	letter := mail.Await(1)[0]
	awaitNotified(t, acme, job.ID, `{"email":"delivered"}`)
	if letter.Text != answer+"\n\n"+job.URL+"\n" {
		t.Errorf("the letter says %q", letter.Text)
	}
	must(t, chromedp.Do(browser.ctx, chromedp.Navigate("data:text/html,"+url.PathEscape(letter.HTML))))
	link := browser.eval("document.links[0].href")
	if browser.text("div div") != answer || browser.eval(`document.querySelectorAll("img, b, script").length`) != "0" {
		t.Errorf("the letter's HTML: %s", letter.HTML)
	}
	must(t, chromedp.Do(browser.ctx, chromedp.Navigate(behind(w, link))))
	browser.wantAnswer(answer)
	browser.check("answer")
}

func TestLinkOpensOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	c := cluster(t, "public_url: "+publicURL)
	w := c.Serve()
	open := func(link string, status int, words string) {
		t.Helper()
		r := w.Do(http.MethodGet, strings.TrimPrefix(link, publicURL), "")
		if r.Status != status || !strings.Contains(r.Body, words) || strings.Contains(r.Body, "private") ||
			!strings.HasPrefix(r.Header.Get("Content-Security-Policy"), "default-src 'none'") || r.Header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("%s: got %d, want %d and %q; %v", link, r.Status, status, words, r.Header)
		}
	}
	submit := func(request, id string) string {
		link := w.Submit(request, `"id":"`+id+`"`, `"metadata":{"private":"private"}`).URL
		w.Await(id)
		return link
	}
	a, b := submit(hello(), "a"), submit(weirtest.Chat("chat", "[out:300000] Hello"), "b")
	open(a, http.StatusOK, "The old dam")
	if open(b, http.StatusOK, "The old dam"); w.Await("b").ResponseURL == "" {
		t.Error("the long answer fitted one message")
	}
	open(strings.Replace(a, "/a/", "/b/", 1), http.StatusNotFound, "does not work")
	open(a[:len(a)-1], http.StatusNotFound, "does not work")
	w.Do(http.MethodDelete, "/v1/jobs/a", "")
	open(a, http.StatusGone, "no longer kept")
	submit(hello(), "a")
	open(a, http.StatusGone, "no longer kept")

	w.Stop(0)
	c.YAML += "\nnotify: {link_ttl: 1ms}"
	w = c.Serve()
	open(b, http.StatusOK, "The old dam")
	brief := w.Submit(hello(), `"max_wait_seconds":0.5`).URL
	weirtest.Eventually(t, "the link expires", func() bool {
		return w.Do(http.MethodGet, strings.TrimPrefix(brief, publicURL), "").Status != http.StatusOK
	})
	open(brief, http.StatusGone, "has expired")
}
