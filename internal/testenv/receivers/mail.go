package receivers

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http/httptest"
	"net/mail"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Mail is a letter as it arrived, decoded.
type Mail struct {
	To         []string // of the envelope
	Header     mail.Header
	Text, HTML string
	Encrypted  bool
}

// Security is how a mail server is spoken to.
type Security int

// With either kind of TLS the server asks for user "weir" and Password.
const (
	Plain Security = iota
	StartTLS
	TLS
)

// Password has characters that a URL must escape.
const Password = "p@ss/word"

// MailServer refuses addresses that start with "unknown" for good, and those that start with "later" for now.
type MailServer struct {
	log[Mail]
	Address string
	Roots   *x509.CertPool
}

// NewMailServer starts a server that lives as long as the test.
func NewMailServer(t testing.TB, security Security) *MailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &MailServer{log: log[Mail]{t: t}, Address: listener.Addr().String(), Roots: x509.NewCertPool()}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		return &session{server: m, conn: conn, admitted: security == Plain}, nil
	}))
	if security != Plain {
		donor := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
		donor.Close()
		server.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates}
		m.Roots.AddCert(donor.Certificate())
	}
	if security == TLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // fails when it is closed
	t.Cleanup(func() {
		_, _ = server.Close(), listener.Close() // Serve may not have begun
		serving.Wait()
	})
	return m
}

type session struct {
	server   *MailServer
	conn     *smtp.Conn
	admitted bool
	to       []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (s *session) Reset()                   { s.to = nil }
func (s *session) Logout() error            { return nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.admitted = user == "weir" && password == Password; !s.admitted {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.admitted {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch {
	case strings.HasPrefix(to, "unknown"):
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	case strings.HasPrefix(to, "later"):
		return &smtp.SMTPError{Code: 451, Message: "try later"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	msg, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	got := Mail{To: s.to, Header: msg.Header}
	_, got.Encrypted = s.conn.TLSConnectionState()
	_, params, err := mime.ParseMediaType(msg.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts := multipart.NewReader(msg.Body, params["boundary"])
	for _, into := range []*string{&got.Text, &got.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		text, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		*into = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	s.server.add(got)
	return nil
}
