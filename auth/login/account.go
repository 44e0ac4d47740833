package login

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/oidc/codeflow"
)

// ProviderAccount is the name of the Account whose provider is Options.Provider.
// It shares the callback of signing in, and any other has one of its own, so that
// no provider can be handed another's code (RFC 9700, section 4.4).
const ProviderAccount = "provider"

// Account is a backend at which each person has an account, as one Resource uses it.
type Account struct {
	// Name may be part of a URL's path.
	Name string
	// Title, if set, is shown to the person in its place. So are the Scopes.
	Title  string
	Scopes []string
	// Terms stands for all that a connection is made under. One that was made under others is void.
	Terms    string
	Provider AccountProvider
	// OfSession, if set, finds a token in a session of Options.Provider, so that signing in connects the account too.
	OfSession func(session []byte) AccessToken
}

// AccountProvider gives a person's tokens for a backend. Its errors are as a Provider's.
type AccountProvider interface {
	// Begin returns where to send the browser, which comes back to the callback with the state, and what Finish will need.
	Begin(ctx context.Context, state, callback string) (address string, pending []byte, err error)
	// Finish reads the callback's query. With no session, the connection lasts as long as its token.
	Finish(ctx context.Context, callback url.Values, pending []byte) (token AccessToken, session []byte, err error)
	// Refresh is as Provider.Recheck: no two calls overlap, and a new session counts even beside an error.
	Refresh(ctx context.Context, session []byte) (token AccessToken, newSession []byte, err error)
}

// AccessToken is a person's Token for a backend, which is a secret, with the times at which
// it was Issued and Expires. Expires is zero if the provider did not say.
type AccessToken = codeflow.AccessToken

func serves(t AccessToken, now time.Time) bool {
	return t.Token != "" && (t.Expires.IsZero() || now.Before(t.Expires))
}

// isFresh is false in the last quarter of a token's life.
func isFresh(t AccessToken, now time.Time) bool {
	return serves(t, now.Add(t.Expires.Sub(t.Issued)/4))
}

// side names a server in links and in Redis, where its URL could change.
func (r Resource) side() string {
	if r.Write {
		return "write"
	}
	return "read"
}

// place is an account as one server uses it. A person connects each by itself.
type place struct {
	Account
	resource Resource
}

func (p place) title() string { return cmp.Or(p.Title, p.Name) }

func (p place) id() string { return p.resource.side() + "." + p.Name }

func (all resources) places() (places []place) {
	for _, r := range all {
		for _, account := range r.Accounts {
			places = append(places, place{account, r})
		}
	}
	return places
}

func (all resources) place(id string) (place, bool) {
	places := all.places()
	if i := slices.IndexFunc(places, func(p place) bool { return p.id() == id }); i >= 0 {
		return places[i], true
	}
	return place{}, false
}

func (p place) callbackPath() string {
	if p.Name == ProviderAccount {
		return "/callback"
	}
	return accountsPath + "/" + p.Name + "/callback"
}

// connection is one person's account, for one server.
type connection struct {
	Terms   string      `json:"terms"`
	Access  AccessToken `json:"access"`
	Session []byte      `json:"session,omitzero"`
	Made    time.Time   `json:"made"`
	// Expires moves on while the connection is in use.
	Expires time.Time `json:"expires"`

	entry `json:"-"`
}

func connectionEntry(subject, place string) entry {
	return entry{kind: "account", id: personID(subject) + ":" + place, subject: subject}
}

// connection returns errGone beside a connection that is not there to use, and that a new one can replace.
func (s store) connection(ctx context.Context, subject string, p place, now time.Time) (connection, error) {
	c := connection{entry: connectionEntry(subject, p.id())}
	err := s.open(s.redis.Get(ctx, c.key()), &c.entry, &c)
	if err == nil && (c.Terms != p.Terms || !now.Before(c.Expires) || (c.Session == nil && !serves(c.Access, now))) {
		err = errGone
	}
	return c, err
}
