package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed" // for the letter's template
	"errors"
	"fmt"
	"html/template"
	"net"
	netmail "net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
)

const (
	mailTimeout     = time.Minute
	maxAddressBytes = 254
)

//go:embed letter.html
var letterHTML string

// Letter is one e-mail. All of it is text: nothing in it is taken for markup.
type Letter struct {
	ID      string // the start of its Message-ID, the same on every try
	To      string
	Subject string
	Text    string
	Note    string // in smaller print, below the text
	Link    string
}

// CheckAddress accepts one bare address, such as someone@example.com.
func CheckAddress(address string) error {
	parsed, err := netmail.ParseAddress(address)
	switch {
	case strings.ContainsAny(address, "\r\n\u0085\u2028\u2029"):
		return errors.New("the address has a line break; give one address, on one line")
	case len(address) > maxAddressBytes:
		return fmt.Errorf("the address is over the limit of %d bytes", maxAddressBytes)
	case err != nil || parsed.Address != address || strings.HasSuffix(address, "]"):
		return fmt.Errorf("%.80q is not one bare address; write it as someone@example.com", address)
	}
	return nil
}

// MailOptions say how mail leaves.
type MailOptions struct {
	// Server is smtp://[user:password@]host[:587], which must offer STARTTLS, or smtps://…[:465] for TLS
	// from the start. Only a loopback host, or a URL that ends in ?tls=off, is spoken to in the clear.
	Server string
	From   string         // may have a name: Acme <answers@example.com>
	Roots  *x509.CertPool // nil for the system's
}

// Mailer sends letters. It is safe for concurrent use.
type Mailer struct {
	host, address string
	from          *netmail.Address
	implicit      *tls.Config // set for smtps
	options       []mail.Option
	page          *template.Template
}

// NewMailer checks opt and connects to nothing. Its error never shows the URL, which may hold a password.
func NewMailer(opt MailOptions) (*Mailer, error) {
	u, err := url.Parse(opt.Server)
	if err != nil || (u.Scheme != "smtp" && u.Scheme != "smtps") || u.Hostname() == "" {
		return nil, errors.New("the server is not an SMTP URL; write it as smtp://user:password@host:587 or smtps://…, and percent-encode the password")
	}
	plain := u.RawQuery == "tls=off"
	if u.RawQuery != "" && (!plain || u.Scheme == "smtps" || u.User != nil) {
		return nil, errors.New("the server's only option is ?tls=off, for an smtp:// relay that takes no password")
	}
	m := &Mailer{host: u.Hostname(), page: template.Must(template.New("letter").Parse(letterHTML))}
	if m.from, err = netmail.ParseAddress(opt.From); err != nil {
		return nil, fmt.Errorf("from %.80q is not an address; write it as weir@example.com", opt.From)
	}
	secure := &tls.Config{ServerName: m.host, RootCAs: opt.Roots, MinVersion: tls.VersionTLS12}
	port, policy := "587", mail.TLSMandatory
	ip, _ := netip.ParseAddr(m.host)
	switch {
	case u.Scheme == "smtps":
		port, policy, m.implicit = "465", mail.NoTLS, secure
	case plain:
		policy = mail.NoTLS
	case ip.IsLoopback() || m.host == "localhost":
		policy = mail.TLSOpportunistic
	}
	number, err := strconv.ParseUint(cmp.Or(u.Port(), port), 10, 16)
	if err != nil || number == 0 {
		return nil, errors.New("the server's port must be from 1 to 65535")
	}
	m.address = net.JoinHostPort(m.host, cmp.Or(u.Port(), port))
	m.options = []mail.Option{mail.WithTLSPolicy(policy), mail.WithTLSConfig(secure), mail.WithTimeout(mailTimeout)}
	if u.User != nil {
		password, _ := u.User.Password()
		m.options = append(m.options, mail.WithUsername(u.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return m, nil
}

// Send makes one try at l, as text and HTML, allowing a minute.
func (m *Mailer) Send(ctx context.Context, l Letter) error {
	msg, err := m.compose(l)
	if err != nil {
		return &Refusal{Final: true, Reason: err.Error()}
	}
	// The library neither watches the context once connected, nor hangs up after a failed greeting.
	call, hangUp := context.WithTimeout(ctx, mailTimeout)
	defer hangUp()
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, m.address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(call, func() { _ = conn.Close() })
		if m.implicit != nil {
			return tls.Client(conn, m.implicit), nil
		}
		return conn, nil
	}
	client, err := mail.NewClient(m.host, append(slices.Clip(m.options), mail.WithDialContextFunc(dial))...)
	if err == nil {
		err = client.DialAndSendWithContext(call, msg)
	}
	if msg.IsDelivered() {
		return nil // whatever became of the goodbye
	}
	// A refused login or sender is the operator's to mend, so only the letter's own faults are final.
	if failure, ok := errors.AsType[*mail.SendError](err); ok && failure.ErrorCode() >= 500 && failure.Reason != mail.ErrSMTPMailFrom {
		return &Refusal{Final: true, Reason: failure.Error()}
	}
	return err
}

func (m *Mailer) compose(l Letter) (*mail.Msg, error) {
	if err := CheckAddress(l.To); err != nil {
		return nil, err
	}
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	msg.FromMailAddress(m.from)
	msg.Subject(strings.Join(strings.Fields(l.Subject), " "))
	msg.SetMessageIDWithValue(l.ID + m.from.Address[strings.LastIndexByte(m.from.Address, '@'):])
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	paragraphs := slices.DeleteFunc([]string{l.Text, l.Note, l.Link}, func(p string) bool { return p == "" })
	msg.SetBodyString(mail.TypeTextPlain, strings.Join(paragraphs, "\n\n")+"\n")
	return msg, errors.Join(msg.To(l.To), msg.AddAlternativeHTMLTemplate(m.page, l))
}
