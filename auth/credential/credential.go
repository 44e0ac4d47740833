// Package credential is what a tool presents to its backend: a fixed secret or
// an OAuth token, and a client certificate.
//
// No value or error of this package shows a secret when it is printed, logged
// or marshalled, and a caller's own token is never presented.
package credential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/tool"
)

// Source gives a setting's current value. It is asked on each use, so that a
// secret can rotate. Its errors are logged, and must not quote the value.
type Source func() (string, error)

// Options declares a credential. At most one field besides TLS may be set.
// With none, no header is presented.
type Options struct {
	Bearer Source
	Header *Header
	Query  *Query
	Basic  *Basic
	// ClientCredentials is the grant of RFC 6749, section 4.4: one token,
	// Postern's own, serves every caller.
	ClientCredentials *OAuthClient
	// TokenExchange is the grant of RFC 8693: the issuer trades each caller's
	// token for one that is meant for the backend.
	TokenExchange *OAuthClient
	Account       *Account
	TLS           TLS
}

// Credential presents one identity to a backend. It is safe for concurrent
// use, and needs no closing.
type Credential struct {
	scheme    scheme
	tls       *tlsFiles
	perCaller bool
}

// scheme is one way to prove an identity.
type scheme interface {
	// check resolves the sources, without the network.
	check() error
	obtain(context.Context, tool.Caller) (material, error)
}

// material is what a request carries to be let in, and the secrets in it that a reply must not echo.
type material struct {
	name, value string
	secrets     []string
	// inQuery makes it a parameter of the URL instead.
	inQuery bool
	// drop, if set, forgets the cached token that the header holds.
	drop func()
	// again, if set, asks for a token in its place.
	again      func(context.Context) error
	connection string
}

// New returns a credential. It resolves each source once, so that a missing
// secret is found at the start, and does not touch the network.
func New(opts Options) (*Credential, error) {
	files, err := newTLSFiles(opts.TLS)
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	c := &Credential{tls: files, perCaller: opts.TokenExchange != nil || opts.Account != nil}
	switch schemes := opts.schemes(files); len(schemes) {
	case 0:
		return c, nil
	case 1:
		c.scheme = schemes[0]
	default:
		return nil, errors.New("a credential is one of bearer, header, query, basic, client_credentials, token_exchange and account; keep one")
	}
	if err := c.scheme.check(); err != nil {
		return nil, err
	}
	return c, nil
}

func (o Options) schemes(files *tlsFiles) []scheme {
	var schemes []scheme
	if o.Bearer != nil {
		schemes = append(schemes, bearer(o.Bearer))
	}
	if o.Header != nil {
		schemes = append(schemes, *o.Header)
	}
	if o.Query != nil {
		schemes = append(schemes, *o.Query)
	}
	if o.Basic != nil {
		schemes = append(schemes, *o.Basic)
	}
	if o.ClientCredentials != nil {
		schemes = append(schemes, newClientCredentials(*o.ClientCredentials, files))
	}
	if o.TokenExchange != nil {
		schemes = append(schemes, newTokenExchange(*o.TokenExchange, files))
	}
	if o.Account != nil {
		schemes = append(schemes, *o.Account)
	}
	return schemes
}

// Present sets the credential's header for a request made on the caller's
// behalf. Its error is a *tool.Error, and leaves the header as it was.
func (c *Credential) Present(ctx context.Context, caller tool.Caller, header http.Header) (Presented, error) {
	return c.PresentBeside(ctx, caller, header, nil)
}

// PresentBeside is Present for a request that carries secrets in other headers
// too. It does not set those, but Redact hides them as well.
func (c *Credential) PresentBeside(ctx context.Context, caller tool.Caller, header, others http.Header) (Presented, error) {
	var p material
	if c.scheme != nil {
		var err error
		if p, err = c.scheme.obtain(ctx, caller); err != nil {
			return Presented{}, tool.AsError(err)
		}
		if !p.inQuery {
			header.Set(p.name, p.value)
		}
	}
	secrets := append([]string{p.value, caller.Token.Reveal()}, p.secrets...)
	for name, texts := range others {
		for _, text := range texts {
			secrets = append(secrets, secretsIn(name, text)...)
		}
	}
	matcher := secret.New(secrets...)
	return Presented{redact: matcher.Redact, redactString: matcher.RedactString, drop: p.drop, again: p.again, addTo: p.addTo, connection: p.connection}, nil
}

// PerCaller reports whether what is presented depends on the caller.
func (c *Credential) PerCaller() bool { return c.perCaller }

// Presented is one use of a credential. Its zero value does nothing.
type Presented struct {
	// The secrets lie in closures, where no formatter or encoder can reach.
	redact       func([]byte) []byte
	redactString func(string) string
	drop         func()
	again        func(context.Context) error
	addTo        func(*url.URL)
	connection   string
}

// Connection changes when the caller connects an Account again. It may then be
// another account, so what the backend keeps for one must not be used under the next.
func (p Presented) Connection() string { return p.connection }

// AddTo puts a Query credential in the request's URL, in place of any
// parameter of its name. For other credentials it does nothing.
func (p Presented) AddTo(target *url.URL) {
	if p.addTo != nil {
		p.addTo(target)
	}
}

// Redact hides what was presented, and the caller's token, wherever a reply
// echoes them, plainly or escaped for JSON or a URL. It does not modify reply.
func (p Presented) Redact(reply []byte) []byte {
	if p.redact == nil {
		return reply
	}
	return p.redact(reply)
}

// RedactString is Redact for a string.
func (p Presented) RedactString(text string) string {
	if p.redactString == nil {
		return text
	}
	return p.redactString(text)
}

// Refused reports that the backend answered 401. If a cached token was
// presented, the next call gets a new one.
func (p Presented) Refused() {
	if p.drop != nil {
		p.drop()
	}
}

// Disconnected follows Refused. It returns connection_required if the caller's
// account has ended at the backend, and else nil.
func (p Presented) Disconnected(ctx context.Context) error {
	if p.again == nil {
		return nil
	}
	if err := p.again(ctx); isUnconnected(err) {
		return err
	}
	return nil
}

// unusable is the error for a fault that only an operator can mend.
func unusable(cause error) *tool.Error {
	err := tool.Errorf(tool.Unavailable, "The tool's own credential cannot be used, so the backend was not asked. Tell the user, and give them the reference.")
	err.Retry = tool.NoRetry
	return err.Because(cause)
}
