package live

import (
	"context"
	"crypto/tls"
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
	maxToolListBytes = 32 << 20
)

var (
	client = &http.Client{Timeout: patience, CheckRedirect: safehttp.NoRedirects}
	// documents reads what is public, and follows redirects as clients do.
	documents = oidc.NewClient(nil)
)

type reply safehttp.Reply

// send follows no redirect, so a token or a secret goes only where it was sent.
func send(ctx context.Context, method, address string, header http.Header, body io.Reader, limit int) (reply, error) {
	if !isSecure(address) {
		return reply{}, fmt.Errorf("%q is not an https URL", address)
	}
	return sendInside(ctx, method, address, header, body, limit)
}

// sendInside is send for login.internal.url, which may be plain http.
func sendInside(ctx context.Context, method, address string, header http.Header, body io.Reader, limit int) (reply, error) {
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
	if failure, ok := errors.AsType[oidc.StatusError](err); ok {
		return failure.Status >= http.StatusBadGateway && failure.Status <= http.StatusGatewayTimeout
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
