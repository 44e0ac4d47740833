package httpwrite

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// roundTrip sends a request that net/http considers safe to resend.
func roundTrip(t *testing.T, transport http.RoundTripper, method, url string) (proto string, err error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(""))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Idempotency-Key", "k")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	return response.Proto, response.Body.Close()
}

func TestSendOnceDoesNotResendWhereAPoolDoes(t *testing.T) {
	var effects atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/lose" {
			effects.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	defer api.Close()
	pool := api.Client().Transport.(*http.Transport)
	sent := func(transport http.RoundTripper, method string) int32 {
		if _, err := roundTrip(t, transport, method, api.URL+"/warm"); err != nil {
			t.Fatal(err)
		}
		if _, err := roundTrip(t, transport, method, api.URL+"/lose"); err == nil {
			t.Fatal("the reply was not lost")
		}
		return effects.Swap(0)
	}
	for _, method := range []string{http.MethodPost, http.MethodDelete, http.MethodGet} {
		if got := sent(pool, method); got < 2 {
			t.Errorf("a pool sent a %s %d times, so this test shows nothing", method, got)
		}
		if got := sent(Once(pool, func() {}), method); got != 1 {
			t.Errorf("a %s was sent %d times, want 1", method, got)
		}
	}
}

func TestSendOnceReportsADispatchOnlyAfterTheHandshake(t *testing.T) {
	var dispatches, arrivedAfter atomic.Int32
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrivedAfter.Store(dispatches.Load()) }))
	api.EnableHTTP2 = true
	api.StartTLS()
	defer api.Close()
	trusting := api.Client().Transport.(*http.Transport)
	if proto, err := roundTrip(t, trusting, http.MethodGet, api.URL); proto != "HTTP/2.0" {
		t.Fatalf("the pool spoke %q with the error %v, want HTTP/2.0", proto, err)
	}
	send := func(base *http.Transport) (string, error) {
		return roundTrip(t, Once(base, func() { dispatches.Add(1) }), http.MethodPost, api.URL)
	}

	if _, err := send(&http.Transport{}); err == nil || dispatches.Load() != 0 {
		t.Errorf("an untrusted certificate gave the error %v and %d dispatches", err, dispatches.Load())
	}
	if proto, err := send(trusting); proto != "HTTP/1.1" || arrivedAfter.Load() != 1 {
		t.Errorf("got %q and the error %v after %d dispatches, want HTTP/1.1 after 1", proto, err, arrivedAfter.Load())
	}
	api.Close()
	if _, err := send(trusting); err == nil || dispatches.Load() != 1 {
		t.Errorf("a refused connection gave the error %v, and %d dispatches in all", err, dispatches.Load())
	}
}
