package notify_test

import (
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/notify"
)

// Nothing in this file connects to anything.

func TestPermitsOnlyPublicAddresses(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		false: "127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 192.168.1.1 169.254.7.7 0.0.0.0 0.1.2.3 100.64.0.1 192.0.0.9 198.18.0.1 224.0.0.1 " +
			"255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := (notify.Guard{}).Permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("Permits(%s) = %v", address, got)
			}
		}
	}
	guard := notify.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}
	for address, want := range map[string]bool{"10.1.2.3": true, "::ffff:10.1.2.3": true, "10.2.0.1": false, "127.0.0.1": false} {
		if got := guard.Permits(netip.MustParseAddr(address)); got != want {
			t.Errorf("with 10.1.0.0/16 allowed, Permits(%s) = %v", address, got)
		}
	}
}

func TestCheckNamesTheCause(t *testing.T) {
	const setting = "notify.webhook.allow"
	for address, cause := range map[string]string{
		"https://example.com/hook?a=1":                     "",
		"HTTP://user:pw@203.0.113.7:8443":                  "",
		"https://3m.example/":                              "",
		"http://user:token@10.0.0.1/token":                 setting,
		"http://[::1]:80/":                                 setting,
		"http://LocalHost./":                               setting,
		"http://app.localhost/":                            setting,
		"http://2130706433/":                               setting,
		"http://0x7f.1/":                                   setting,
		"example.com/token":                                "not an http",
		"https://example.com/\xff":                         "not an http",
		"ftp://example.com":                                "not an http",
		"https:///token":                                   "not an http",
		"https://example.com/token\r\nX: y":                "not an http",
		"https://example.com:70000/":                       "port",
		"https://example.com/" + strings.Repeat("a", 2048): "2048 bytes",
	} {
		err := notify.Guard{}.Check(address)
		if (err == nil) != (cause == "") || (err != nil && (!strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "token"))) {
			t.Errorf("Check(%.50q) = %v, want %q", address, err, cause)
		}
	}
	if err := loopback().Check("http://localhost:9/"); err != nil {
		t.Errorf("localhost, with loopback allowed: %v", err)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add("http://u:p@[::ffff:10.0.0.1]:80/a?b#c")
	f.Add("https://203.0.113.7/")
	f.Fuzz(func(t *testing.T, address string) {
		if (notify.Guard{}).Check(address) != nil {
			return
		}
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if ip, err := netip.ParseAddr(u.Hostname()); err == nil && (ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast()) {
			t.Errorf("%q passed", address)
		}
	})
}
