package dev

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// DefaultAddress is fixed so that clients need configuring only once.
const DefaultAddress = "127.0.0.1:7678"

// Address is a port on loopback. It is a flag's value, so no other address can
// reach Start. The zero Address means DefaultAddress, or a free port if that
// one is taken.
type Address struct{ chosen netip.AddrPort }

// Set parses HOST:PORT. It looks up no name.
func (a *Address) Set(text string) error {
	if port, ok := strings.CutPrefix(text, "localhost:"); ok {
		text = "127.0.0.1:" + port
	}
	parsed, err := netip.ParseAddrPort(text)
	if err != nil || !parsed.Addr().IsLoopback() {
		return errors.New("this serves your own machine alone; give a loopback address and a port, such as " + DefaultAddress)
	}
	a.chosen = parsed
	return nil
}

func (a *Address) String() string {
	if !a.chosen.IsValid() {
		return ""
	}
	return a.chosen.String()
}

// Type names the flag's value in help.
func (a *Address) Type() string { return "HOST:PORT" }

// listen also reports whether it had to take another port than the usual one.
func (a *Address) listen(usual string) (listener net.Listener, moved bool, err error) {
	if a.chosen.IsValid() {
		if listener, err = net.Listen("tcp", a.String()); err != nil {
			return nil, false, fmt.Errorf("%w; choose another port with --listen", err)
		}
		return listener, false, nil
	}
	if listener, err = net.Listen("tcp", usual); err == nil {
		return listener, false, nil
	}
	listener, err = net.Listen("tcp", "127.0.0.1:0")
	return listener, true, err
}
