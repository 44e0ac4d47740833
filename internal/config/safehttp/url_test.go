package safehttp_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

func TestIs(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.1": true, "127.8.0.1": true, "::1": true,
		"": false, "localhost.test": false, "127.0.0.1.test": false, "0.0.0.0": false, "192.0.2.1": false, "localhost:80": false,
	} {
		if got := safehttp.IsLoopback(host); got != want {
			t.Errorf("%q: got %t, want %t", host, got, want)
		}
	}
}
