package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	// activeFor is the longest that a revoked token goes on working.
	activeFor = 30 * time.Second
	// refusedFor is how long a refused token is not asked about again.
	refusedFor           = 10 * time.Second
	introspectionTimeout = 5 * time.Second
)

// Introspection asks an issuer about its tokens, as RFC 7662 describes.
type Introspection struct {
	// ID and Secret are the server's own client at the issuer. Secret is
	// called for each request, so the secret may be rotated.
	ID     string
	Secret func() (string, error)
	// URL is the endpoint. The default is the one in the issuer's metadata.
	URL string
	// Prefix is how the issuer's opaque tokens begin. No other opaque token is
	// sent to it. One issuer may have none, and gets those that are left.
	Prefix string
}

// introspector bounds what tokens, which anyone can make up, ask of an issuer.
type introspector struct {
	endpoint *introspectionEndpoint
	flights  singleflight.Group
	// refused is apart from the cache of good tokens, so junk evicts none of them.
	refused *lru.Cache[digest, refusal]
	// A token that has passed before has a lane of its own, which junk cannot fill.
	newTokens, knownTokens lane
}

type refusal struct {
	why   error
	until time.Time
}

func newIntrospector(opts Introspection, issuer string, client *http.Client) (*introspector, error) {
	endpoint, err := newIntrospectionEndpoint(opts, issuer, client)
	if err != nil {
		return nil, err
	}
	refused, err := lru.New[digest, refusal](cachedTokens)
	return &introspector{endpoint: endpoint, refused: refused, newTokens: newLane(50), knownTokens: newLane(200)}, err
}

func (i *issuer) introspect(ctx context.Context, raw string, known bool) (*verifiedToken, error) {
	in, hash := i.introspector, sha256.Sum256([]byte(raw))
	if earlier, ok := in.refused.Get(hash); ok && time.Now().Before(earlier.until) {
		return nil, earlier.why
	}
	flight := in.flights.DoChan(string(hash[:]), func() (any, error) {
		token, err := i.askAbout(raw, known)
		if err != nil && !errors.Is(err, ErrUnavailable) {
			in.refused.Add(hash, refusal{errors.New(reason(err)), time.Now().Add(refusedFor)})
		}
		return token, err
	})
	select {
	case landed := <-flight:
		return landed.Val.(*verifiedToken), landed.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
}

// askAbout has a context of its own: it serves all who wait with this token.
func (i *issuer) askAbout(raw string, known bool) (*verifiedToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), introspectionTimeout)
	defer cancel()
	lane := i.introspector.newTokens
	if known {
		lane = i.introspector.knownTokens
	}
	if err := lane.enter(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer lane.leave()
	asked := time.Now()
	reply, err := i.introspector.endpoint.ask(ctx, raw)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: introspection: %w", ErrUnavailable, err)
	case reply == nil:
		return nil, fmt.Errorf("%s says that the token is not active: it is expired, revoked or unknown there", i.URL)
	}
	// Claims reach rules and stores, so a member that repeats the token must go.
	maps.DeleteFunc(reply, func(name string, member jsontext.Value) bool {
		return strings.Contains(name, raw) || repeats(member, raw)
	})
	payload, err := json.Marshal(reply, value.Lenient)
	if err != nil {
		return nil, err
	}
	return i.admitActive(payload, asked)
}

func repeats(member jsontext.Value, raw string) bool {
	var text string
	return bytes.Contains(member, []byte(raw)) || (json.Unmarshal(member, &text, value.Lenient) == nil && strings.Contains(text, raw))
}

// admitActive checks what the issuer says of an active token, which may still
// be a refresh token, or one for another server.
func (i *issuer) admitActive(payload []byte, asked time.Time) (*verifiedToken, error) {
	c, err := parseClaims(payload)
	if err != nil {
		return nil, err
	}
	kind, err := c.all.Text("token_type")
	switch {
	case err != nil:
		return nil, err
	case kind != "" && !slices.Contains(accessKinds, strings.ToLower(kind)):
		return nil, fmt.Errorf("the token's token_type is %q, so it is not a bearer access token", kind)
	case c.Issuer != "" && c.Issuer != i.URL:
		return nil, fmt.Errorf("expected the issuer %q, got %q", i.URL, c.Issuer)
	case !c.all.Has("aud"): // Even where another claim is the audience: Okta calls its refresh tokens Bearer.
		return nil, errors.New("the token has no audience, so it may be a refresh token")
	}
	if err := c.checkTime(time.Now(), 0); err != nil {
		return nil, err
	}
	caller, err := i.admit(c, false)
	if err != nil {
		return nil, err
	}
	token := &verifiedToken{caller: caller, issuer: i, expiry: asked.Add(activeFor), recheckAt: asked.Add(activeFor)}
	if c.Expiry != nil {
		token.expiry = c.Expiry.Time()
	}
	if token.expiry.Before(token.recheckAt) {
		token.recheckAt = token.expiry
	}
	return token, nil
}
