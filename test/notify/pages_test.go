package notify_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv/browser"
	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/internal/testenv/weirtest"
)

func wantAnswer(p browser.Tab, answer string) {
	p.Helper()
	weirtest.Eventually(p, "the answer is shown", func() bool { return p.Text("#answer") != "undefined" })
	if got, elements, title := p.Text("#answer"), p.Eval(`document.querySelectorAll("main img, main b, main script").length`), p.Text("title"); got != answer || elements != "0" || title != "Your answer is ready" {
		p.Errorf("the page %q shows %q, with %s elements made of it", title, got, elements)
	}
}

func TestWaitingPageCountsDownThenShowsTheMailedAnswer(t *testing.T) {
	t.Parallel()
	phone, mail := browser.Open(t, 360, 640), receivers.NewMailServer(t, receivers.Plain)
	w := cluster(t, fmt.Sprintf("public_url: %s/\nadmin_key: admin\nnotify: {email: {smtp: 'smtp://%s', from: weir@example.com}}", publicURL, mail.Address)).Serve()
	admin := w.As("admin")
	acme := w.As(admin.Do(http.MethodPost, "/admin/v1/tenants", `{"name":"acme","limits":{"rpm":1}}`).Get("key").Str)
	acme.Await(acme.Submit(hello()).ID)
	ahead := acme.Submit(hello())
	request, answer := saying(markup)
	job := acme.Submit(request, to("email", "someone@example.com"))

	phone.Do(chromedp.Navigate(behind(w, job.URL)))
	phone.Eval("window.loadedOnce = true")
	first := phone.Text("#countdown")
	if place := phone.Text("#position"); place != "2" || !regexp.MustCompile(`^\d+:\d\d$`).MatchString(first) {
		t.Fatalf("place %s, countdown %s, for %s: %s", place, first, job.JSON(), phone.Text("main"))
	}
	weirtest.Eventually(t, "the countdown moves", func() bool { return phone.Text("#countdown") != first })
	phone.CheckLooks("waiting")
	acme.Do(http.MethodPost, "/v1/jobs/"+ahead.ID+"/cancel", "")
	weirtest.Eventually(t, "the line moves", func() bool { return phone.Text("#position") == "1" })
	admin.Do(http.MethodPatch, "/admin/v1/tenants/acme", `{"limits":{"rpm":0}}`)
	if wantAnswer(phone, answer); phone.Eval("window.loadedOnce") != "true" {
		t.Error("the page was loaded again")
	}

	letter := mail.Await(1)[0]
	awaitNotified(t, acme, job.ID, `{"email":"delivered"}`)
	if letter.Text != answer+"\n\n"+job.URL+"\n" {
		t.Errorf("the letter says %q", letter.Text)
	}
	phone.Do(chromedp.Navigate("data:text/html," + url.PathEscape(letter.HTML)))
	link := phone.Eval("document.links[0].href")
	if phone.Text("div div") != answer || phone.Eval(`document.querySelectorAll("img, b, script").length`) != "0" {
		t.Errorf("the letter's HTML: %s", letter.HTML)
	}
	phone.Do(chromedp.Navigate(behind(w, link)))
	wantAnswer(phone, answer)
	phone.CheckLooks("answer")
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
