package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// These ports lie below those that Linux and macOS give to outgoing
// connections and to listeners on port 0, so neither can take one first.
const (
	firstPort = 10240
	lastPort  = 22000
)

// FreeAddr returns a loopback address that stays the test's own until it ends,
// even while nothing listens there.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var err error
	for range 1000 {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort)))
		var reservation net.PacketConn
		if reservation, err = reserve(addr); err == nil {
			t.Cleanup(func() { reservation.Close() })
			return addr
		}
	}
	t.Fatalf("found no free port: %v", err)
	return ""
}

// reserve holds the UDP port of the same number, as a lock that other test
// processes see and that the kernel frees if this one dies.
func reserve(addr string) (net.PacketConn, error) {
	reservation, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		reservation.Close()
		return nil, err
	}
	probe.Close()
	return reservation, nil
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
