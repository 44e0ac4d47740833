// Package http builds a catalog's HTTP requests, sends those that read, and
// turns any response into a bounded reply. It sends no request that writes.
package http

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/value"
)

const mostRedirects = 5

// Client reaches one API under one credential. It is safe for concurrent use.
type Client struct {
	base        *url.URL
	pathSecrets []string
	headers     []httpspec.Named
	credential  *credential.Credential
	pool        *http.Transport
	limits      value.Limits
}

// NewDriver implements backend.NewDriver. The driver is a *Client.
func NewDriver(c *catalog.Credential, options backend.Options) (backend.Driver, error) {
	login := c.Login.(*httpspec.Login)
	base, err := login.URL.ResolveURL()
	if err != nil {
		return nil, err
	}
	client := &Client{base: base, pathSecrets: login.PathSecrets(base), headers: login.Headers, limits: options.Limits}
	if _, _, err := client.serviceHeader(); err != nil {
		return nil, err
	}
	if client.credential, err = login.Credential(options.Accounts); err != nil {
		return nil, fmt.Errorf("the credential %s: %w", c, err)
	}
	client.pool = client.credential.Transport()
	return client, nil
}

// Transport is the pool that reads go through, as a pattern for a write's own.
func (c *Client) Transport() *http.Transport { return c.pool }

// Close closes the pooled connections.
func (c *Client) Close() { c.pool.CloseIdleConnections() }

// Read sends a request that changes nothing, and so may be sent again.
func (c *Client) Read(request *Request) (*Reply, error) {
	if _, named := request.Header["Idempotency-Key"]; !named {
		// With no value this is not sent, but lets net/http resend a search by
		// POST when the API has just closed the pooled connection.
		request.Header["Idempotency-Key"] = nil
	}
	client := http.Client{Transport: c.pool, CheckRedirect: request.redirectWithin(c.base)}
	response, err := client.Do(request.Request)
	if err != nil {
		return nil, request.Unanswered(err)
	}
	defer response.Body.Close()
	return request.Receive(response)
}

// redirectWithin keeps the credential, and the arguments, at the service's origin.
func (r *Request) redirectWithin(base *url.URL) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, via []*http.Request) error {
		if len(via) > mostRedirects || next.URL.User != nil || !safehttp.SameOrigin(next.URL, base) {
			return http.ErrUseLastResponse
		}
		// net/http would name the last URL there, with any key in its query.
		next.Header["Referer"] = r.Header["Referer"]
		r.presented.AddTo(next.URL)
		return nil
	}
}
