package notify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"unicode/utf8"
)

// MaxURLBytes is the length of the longest webhook URL.
const MaxURLBytes = 2048

// Guard keeps webhooks away from private, loopback and link-local addresses. The zero Guard permits
// only public ones.
type Guard struct {
	Allow []netip.Prefix // permitted although not public
}

var (
	// notPublic are the ranges that netip takes for global, although they lead into the local network or nowhere.
	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and some clouds' own services
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 hide an IPv4 address
		netip.MustParsePrefix("2002::/16"),
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// Some resolvers read a name that ends in a number, such as 127.1, as an address.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// Permits reports whether a webhook may go to ip.
func (g Guard) Permits(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	holds := func(p netip.Prefix) bool { return p.Contains(ip) }
	public := ip.IsGlobalUnicast() && !ip.IsPrivate() && (ip.Is4() || globalIPv6.Contains(ip)) && !slices.ContainsFunc(notPublic, holds)
	return public || slices.ContainsFunc(g.Allow, holds)
}

// Check refuses a URL that is malformed or evidently not permitted. It looks up no name, since the
// answer may be another by the time of the call. Its error shows no more of the URL than the host.
func (g Guard) Check(address string) error {
	if len(address) > MaxURLBytes {
		return fmt.Errorf("the URL is over the limit of %d bytes; shorten it", MaxURLBytes)
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.Contains(address, " ") || !utf8.ValidString(address) {
		return errors.New("it is not an http or https URL; write it as https://example.com/hook")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("the URL's port must be from 1 to 65535")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil:
		if !g.Permits(ip) {
			return notPermitted(host)
		}
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		if !g.Permits(netip.AddrFrom4([4]byte{127, 0, 0, 1})) && !g.Permits(netip.IPv6Loopback()) {
			return notPermitted(host)
		}
	case endsInNumber.MatchString(host):
		return fmt.Errorf("%.80q is neither a name nor an address in its usual form; write an address as 203.0.113.7, and list a private one under notify.webhook.allow", host)
	}
	return nil
}

func notPermitted(host string) *Refusal {
	return &Refusal{Final: true, Reason: fmt.Sprintf(
		"%.80q is a private, loopback or link-local address; use a public one, or list its range under notify.webhook.allow", host)}
}

// dial checks each address that the name resolves to, just before connecting to it.
func (g Guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	var tried atomic.Bool
	dialer := net.Dialer{Timeout: webhookTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !g.Permits(to.Addr()) {
			return notPermitted(host)
		}
		tried.Store(true)
		return nil
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	// The dialer reports only its first address. If another was permitted, the receiver is merely down.
	if _, refused := errors.AsType[*Refusal](err); refused && tried.Load() {
		return nil, fmt.Errorf("cannot connect to %s", address)
	}
	return conn, err
}
