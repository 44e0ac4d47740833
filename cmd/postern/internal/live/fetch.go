package live

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	patience         = 10 * time.Second
	maxRedirects     = 5
	maxToolListBytes = 32 << 20
)

var client = &http.Client{Timeout: patience, CheckRedirect: safehttp.NoRedirects}

type reply safehttp.Reply

// send follows no redirect, so a token or a secret goes only where it was sent.
func send(ctx context.Context, method, address string, header http.Header, body io.Reader, limit int) (reply, error) {
	if !isSecure(address) {
		return reply{}, fmt.Errorf("%q is not an https URL", address)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return reply{}, err
	}
	request.Header = header
	r, err := safehttp.Send(client, request, limit)
	switch failure, unanswered := errors.AsType[*url.Error](err); {
	case unanswered:
		return reply{}, fmt.Errorf("%s does not answer (%w)", withoutQuery(address), failure.Err)
	case errors.Is(err, safehttp.ErrTooLarge):
		return reply{}, fmt.Errorf("the reply of %s is too large (over %d bytes)", withoutQuery(address), limit)
	case err != nil:
		return reply{}, fmt.Errorf("the reply of %s cannot be read (%w)", withoutQuery(address), err)
	default:
		return reply(r), nil
	}
}

// fetch reads a public document, and follows redirects as clients do.
func fetch(ctx context.Context, address string) (reply, error) {
	for range maxRedirects + 1 {
		r, err := send(ctx, http.MethodGet, address, http.Header{"Accept": {"application/json"}}, nil, oidc.MaxDocumentBytes)
		next := r.redirect(address)
		if err != nil || next == nil {
			return r, err
		}
		address = next.String()
	}
	return reply{}, fmt.Errorf("%s redirects too often", withoutQuery(address))
}

// fetchJSON decodes a document into the struct that into points to.
func fetchJSON[T any](ctx context.Context, address string, into *T) error {
	r, err := fetch(ctx, address)
	switch {
	case err != nil:
		return err
	case r.Status != http.StatusOK:
		return statusError{address, r.Status}
	case json.Unmarshal(r.Body, into) != nil:
		return fmt.Errorf("%s %w", address, errNotJSON)
	}
	return nil
}

var errNotJSON = errors.New("does not give the JSON document that belongs there")

type statusError struct {
	address string
	status  int
}

func (e statusError) Error() string { return fmt.Sprintf("%s answers %d", e.address, e.status) }

// redirect returns where the reply to a request for an address points, or nil.
func (r reply) redirect(from string) *url.URL {
	base, err := url.Parse(from)
	if err != nil || r.Status/100 != 3 || r.Header.Get("Location") == "" {
		return nil
	}
	next, _ := base.Parse(r.Header.Get("Location"))
	return next
}

// isDown tells a server that is not there, or not yet, from one that is set up wrongly.
func isDown(err error) bool {
	if failure, ok := errors.AsType[statusError](err); ok {
		return failure.status >= http.StatusBadGateway && failure.status <= http.StatusGatewayTimeout
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	return network && !untrusted
}

// isSecure reports whether an address is https, or http on loopback.
func isSecure(address string) bool {
	_, err := setting.Literal(withoutQuery(address), setting.Origin{}).ResolveSecureURL()
	return err == nil
}

func withoutQuery(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
