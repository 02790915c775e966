package notify_test

import (
	"context"
	"mime"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv/receivers"
	"github.com/weir/weir/notify"
)

func mailer(t *testing.T, opt notify.MailOptions) *notify.Mailer {
	t.Helper()
	opt.From = "Acme <weir@example.com>"
	m, err := notify.NewMailer(opt)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestLetterStaysTextOverEachTransport(t *testing.T) {
	login := url.UserPassword("weir", receivers.Password).String() + "@"
	letter := notify.Letter{
		ID: "mail_1", To: "someone@example.com", Subject: "Grüße\r\nBcc: other@example.com",
		Text: "<script>alert(1)</script> 世界\n.\nQUIT\n" + strings.Repeat("long", 1000), Link: "https://weir.example.com/wait/a?b&c",
	}
	for security, start := range map[receivers.Security]string{receivers.Plain: "smtp://", receivers.StartTLS: "smtp://" + login, receivers.TLS: "smtps://" + login} {
		server := receivers.NewMailServer(t, security)
		if err := mailer(t, notify.MailOptions{Server: start + server.Address, Roots: server.Roots}).Send(t.Context(), letter); err != nil {
			t.Fatalf("security %d: %v", security, err)
		}
		got := server.Await(1)[0]
		subject, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
		if !slices.Equal(got.To, []string{letter.To}) || got.Header.Get("Bcc") != "" || subject != "Grüße Bcc: other@example.com" ||
			got.Header.Get("Message-Id") != "<mail_1@example.com>" || got.Encrypted != (security != receivers.Plain) {
			t.Errorf("security %d: to %q, encrypted %v, %v", security, got.To, got.Encrypted, got.Header)
		}
		if got.Text != letter.Text+"\n\n"+letter.Link+"\n" {
			t.Errorf("text: %.200q", got.Text)
		}
		if strings.Contains(got.HTML, "<script") || !strings.Contains(got.HTML, "&lt;script&gt;alert(1)") || !strings.Contains(got.HTML, `href="https://weir.example.com/wait/a?b&amp;c"`) {
			t.Errorf("HTML: %.900s", got.HTML)
		}
	}
}

func TestOnlyTheLettersOwnFaultsAreFinal(t *testing.T) {
	server := receivers.NewMailServer(t, receivers.StartTLS)
	login := func(password string) string {
		return "smtp://" + url.UserPassword("weir", password).String() + "@" + server.Address
	}
	good := notify.MailOptions{Server: login(receivers.Password), Roots: server.Roots}
	for name, c := range map[string]struct {
		opt   notify.MailOptions
		to    string
		final bool
	}{
		"no such mailbox":       {good, "unknown@example.com", true},
		"a line break":          {good, "a@example.com\r\nRCPT TO:<b@example.com>", true},
		"asked to wait":         {good, "later@example.com", false},
		"wrong password":        {notify.MailOptions{Server: login("hunter2"), Roots: server.Roots}, "a@example.com", false},
		"no password":           {notify.MailOptions{Server: "smtp://" + server.Address, Roots: server.Roots}, "a@example.com", false},
		"untrusted certificate": {notify.MailOptions{Server: good.Server}, "a@example.com", false},
	} {
		err := mailer(t, c.opt).Send(t.Context(), notify.Letter{ID: "m", To: c.to, Subject: "s", Text: "t"})
		if err == nil || final(err) != c.final || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v (final: %v)", name, err, final(err))
		}
	}
	if got := server.All(); len(got) != 0 {
		t.Errorf("letters arrived: %v", got)
	}
}

func TestSendLetsGoOfASilentServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	m, sent := mailer(t, notify.MailOptions{Server: "smtp://" + listener.Addr().String()}), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { sent <- m.Send(ctx, notify.Letter{ID: "m", To: "a@example.com"}) }()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	cancel()
	if err := <-sent; err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v, want to have hung up", err)
	}
}

func TestCheckAddress(t *testing.T) {
	for address, good := range map[string]bool{
		"a.b+c@example.com": true, "jürgen@example.com": true,
		"": false, "a": false, "a@example.com\n": false, "a@example.com\r\nBcc: b@example.com": false, "a\u2028@example.com": false,
		"a@example.com, b@example.com": false, "A <a@example.com>": false, `"a b"@example.com`: false, "a@[10.0.0.1]": false,
		strings.Repeat("a", 250) + "@example.com": false,
	} {
		if err := notify.CheckAddress(address); (err == nil) != good {
			t.Errorf("CheckAddress(%.60q) = %v", address, err)
		}
	}
}

func TestBadServersAreRefusedUnseen(t *testing.T) {
	for _, server := range []string{"mail.example.com:25", "http://u:hunter2@example.com", "smtp://u:hunter2@example.com?tls=off", "smtp://example.com:0", "smtp://u:hunter2%@example.com"} {
		if _, err := notify.NewMailer(notify.MailOptions{Server: server, From: "a@example.com"}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", server, err)
		}
	}
}
