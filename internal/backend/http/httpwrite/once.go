package httpwrite

import (
	"net/http"
	"net/http/httptrace"
)

// Once returns a transport with base's settings that cannot send a request
// twice. net/http resends by itself on a connection that it has used before,
// and over HTTP/2, so each request gets a fresh HTTP/1.1 connection.
//
// onDispatch is called on RoundTrip's own goroutine, once the connection is
// ready and before any byte of the request can leave. If RoundTrip fails
// without having called it, the request provably reached nobody.
//
// Redirects are an http.Client's doing: call RoundTrip, or turn them off.
func Once(base *http.Transport, onDispatch func()) http.RoundTripper {
	fresh := base.Clone()
	fresh.DisableKeepAlives = true
	fresh.Protocols = new(http.Protocols)
	fresh.Protocols.SetHTTP1(true)
	fresh.TLSNextProto = nil
	if fresh.TLSClientConfig != nil {
		// A clone still offers the server what base speaks.
		fresh.TLSClientConfig.NextProtos = nil
	}
	return onceTransport{fresh: fresh, onDispatch: onDispatch}
}

type onceTransport struct {
	fresh      *http.Transport
	onDispatch func()
}

// RoundTrip implements http.RoundTripper.
func (t onceTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.onDispatch() }}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	request.GetBody = nil
	return t.fresh.RoundTrip(request)
}
