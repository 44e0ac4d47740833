package safehttp

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

func parse(t *testing.T, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestIsSecure(t *testing.T) {
	for address, want := range map[string]bool{
		"https://a.example": true, "http://localhost:1": true, "http://[::1]/": true,
		"http://a.example": false, "http://localhost.example": false, "ftp://localhost": false,
	} {
		if got := IsSecure(parse(t, address)); got != want {
			t.Errorf("%s: got %t, want %t", address, got, want)
		}
	}
}

func TestSameOrigin(t *testing.T) {
	for address, want := range map[string]bool{
		"https://A.example:443/x": true, "https://a.example:80": false, "http://a.example:443": false, "https://b.example": false,
	} {
		if got := SameOrigin(parse(t, address), parse(t, "https://a.example")); got != want {
			t.Errorf("%s: got %t, want %t", address, got, want)
		}
	}
}

func TestSendStopsAtTheLimit(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "12345") }))
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Send(server.Client(), request, 5); string(got.Body) != "12345" || err != nil {
		t.Errorf("at the limit: got %+v, %v", got, err)
	}
	if got, err := Send(server.Client(), request, 4); got.Status != http.StatusOK || got.Body != nil || !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: got %+v, %v", got, err)
	}
}
