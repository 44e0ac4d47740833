package dev

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestAnAddressIsOnLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.1:80": "127.0.0.1:80", "localhost:0": "127.0.0.1:0", "[::1]:80": "[::1]:80",
		":80": "", "0.0.0.0:80": "", "[::]:80": "", "192.0.2.1:80": "", "localhost.test:80": "", "127.0.0.1": "", "": "",
	} {
		var got Address
		if err := got.Set(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", text, got.String(), err, want)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("localhost:80")
	f.Add("[::ffff:127.0.0.1]:80")
	f.Fuzz(func(t *testing.T, text string) {
		var a Address
		if a.Set(text) == nil && !netip.MustParseAddrPort(a.String()).Addr().IsLoopback() {
			t.Errorf("%q was accepted as %s", text, a.String())
		}
	})
}

func TestOnlyTheUsualPortFallsBack(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()

	var address Address
	listener, moved, err := address.listen(taken.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if got := listener.Addr().String(); !moved || !strings.HasPrefix(got, "127.0.0.1:") {
		t.Errorf("got %s, moved = %t; want another port on loopback", got, moved)
	}

	if err := address.Set(taken.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if _, _, err := address.listen("127.0.0.1:0"); err == nil {
		t.Error("a chosen port that is taken gave no error")
	}
}
