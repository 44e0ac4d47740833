package clients

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

// These tests dial nothing.

func TestWhichAddressesMayBeDialled(t *testing.T) {
	for _, c := range []struct{ allowed, may, mayNot string }{
		{
			may: "1.2.3.4 172.32.0.1 100.128.0.1 223.255.255.255 2600::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4",
			mayNot: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1
				172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
				:: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1.2.3.4
				100::1 2001::1 2001:db8::1 2002:7f00:1:: 2002:a00:1:: 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 2600::1%eth0 fec0::1 ff02::1`,
		},
		{
			allowed: "10.1.0.0/16 fd12::/16",
			may:     "1.2.3.4 10.1.2.3 ::ffff:10.1.2.3 64:ff9b::10.1.2.3 fd12::1",
			mayNot:  "10.2.0.1 127.0.0.1 169.254.169.254 fd13::1 2002:a01:1::",
		},
	} {
		for want, list := range map[bool]string{true: c.may, false: c.mayNot} {
			for addr := range strings.FieldsSeq(list) {
				if got := mayDial(netip.MustParseAddr(addr), prefixes(c.allowed)); got != want {
					t.Errorf("%s, allowing %q: got %t", addr, c.allowed, got)
				}
			}
		}
	}
	if mayDial(netip.Addr{}, nil) {
		t.Error("no address at all may be dialled")
	}
}

func TestTheSourceIsTheNearestPublicAddress(t *testing.T) {
	for _, c := range []struct{ peer, forwarded, want string }{
		{"1.2.3.4:5", "", "1.2.3.4"},
		{"1.2.3.4:5", "5.6.7.8", "1.2.3.4"},
		{"10.0.0.1:5", "", "10.0.0.1"},
		{"10.0.0.1:5", "5.6.7.8, 1.2.3.4:99, 10.0.0.2", "1.2.3.4"},
		{"10.0.0.1:5", "10.9.9.9", "10.9.9.9"},
		{"10.0.0.1:5", "1.2.3.4, junk", "10.0.0.1"},
		{"[2600:1:2:3ff::9]:5", "", "2600:1:2:300::/56"},
	} {
		if got := sourceOf(&http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {c.forwarded}}}); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func FuzzHeadersOfStrangers(f *testing.F) {
	f.Add("[::ffff:10.0.0.1%eth0]:80, 64:ff9b::808:808,", "max-age=4294967295, No-Cache=")
	f.Fuzz(func(t *testing.T, forwarded, caching string) {
		header := http.Header{"X-Forwarded-For": {forwarded}, "Cache-Control": {caching}}
		if got := sourceOf(&http.Request{Header: header, RemoteAddr: "8.8.8.8:1"}); got != "8.8.8.8" {
			t.Errorf("a public sender passes for %q", got)
		}
		if got := sourceOf(&http.Request{Header: header, RemoteAddr: "10.0.0.1:1"}); len(got) > len("ffff:ffff:ffff:ff00::/56") {
			t.Errorf("behind a proxy, the source is %q", got)
		}
		if got := freshFor(header); got < shortestFresh || got > longestFresh {
			t.Errorf("a document is fresh for %s", got)
		}
	})
}
