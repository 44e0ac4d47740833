package login

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	// longestLoan bounds how long a server keeps a token that does not say when it ends.
	longestLoan = time.Hour
	// turnTimeout bounds a server's wait for another's refresh. It is below the server's own timeout.
	turnTimeout = 8 * time.Second
)

// serveAccountToken gives a server one person's token. The server's secret decides
// which of their connections it gets, and no token of a client's opens anything here.
func (s *Server) serveAccountToken(w http.ResponseWriter, r *http.Request) {
	answer, err := s.lend(r)
	if err != nil {
		s.answerClient(w, r, err)
		return
	}
	oidc.WriteJSON(w, http.StatusOK, answer)
}

func (s *Server) lend(r *http.Request) (none oidc.AccountToken, _ error) {
	resource, err := s.askingServer(r)
	if err != nil {
		return none, err
	}
	p, offered := s.resources.place(resource.side() + "." + r.PostFormValue("account"))
	asked := loan{place: p, subject: r.PostFormValue("subject"), refused: r.PostFormValue("refused")}
	if !offered || asked.subject == "" {
		return none, refuse("invalid_request", "no "+resource.side()+" tool in the login's catalog uses this account, or no subject is named")
	}
	token, connection, err := s.ofConnection(r.Context(), asked)
	if errors.Is(err, errGone) && p.OfSession != nil {
		connection = ""
		token, err = s.ofSignIn(r.Context(), asked)
	}
	if errors.Is(err, errGone) {
		return oidc.AccountToken{ConnectURL: s.connectURL(p, asked.subject)}, nil
	}
	left := longestLoan
	if !token.Expires.IsZero() {
		left = min(left, token.Expires.Sub(s.now()))
	}
	return oidc.AccountToken{Token: token.Token, ExpiresIn: left.Seconds(), Connection: connection}, err
}

func (s *Server) askingServer(r *http.Request) (Resource, error) {
	presented := sha256.Sum256([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
	var found []Resource
	var faults error
	for _, resource := range s.resources {
		if len(resource.Accounts) == 0 {
			continue
		}
		secret, err := resource.AccountsSecret()
		faults = errors.Join(faults, err)
		if own := sha256.Sum256([]byte(secret)); secret != "" && subtle.ConstantTimeCompare(own[:], presented[:]) == 1 {
			found = append(found, resource)
		}
	}
	if len(found) != 1 {
		return Resource{}, refuse("invalid_client", "this is not the accounts_secret of exactly one server").with(http.StatusUnauthorized, faults)
	}
	return found[0], nil
}

// loan is what a server asks for.
type loan struct {
	place
	subject string
	// refused is the digest of a token that the backend has turned down.
	refused string
}

func (l loan) takes(t AccessToken, now time.Time) bool {
	return serves(t, now) && (l.refused == "" || l.refused != oidc.TokenDigest(t.Token))
}

// freshest returns the token that read finds. If that is getting old, renew replaces it
// under the lock, among all replicas, since the provider's refresh token may work only once.
func (s *Server) freshest(ctx context.Context, l loan, lock string, read, renew func(context.Context) (AccessToken, error)) (AccessToken, error) {
	old, err := read(ctx)
	if err != nil || (l.takes(old, s.now()) && isFresh(old, s.now())) {
		return old, err
	}
	token, err := func() (AccessToken, error) {
		unlock, err := s.store.lock(ctx, lock, turnTimeout)
		if err != nil {
			return AccessToken{}, err
		}
		defer unlock()
		// What the provider has rotated must be stored, even if the server hangs up.
		ctx := context.WithoutCancel(ctx)
		if token, err := read(ctx); err != nil || token.Token != old.Token || !token.Issued.Equal(old.Issued) {
			return token, err
		}
		return renew(ctx)
	}()
	switch {
	case err != nil && !errors.Is(err, errGone) && l.takes(old, s.now()):
		s.log.WarnContext(ctx, "an account's token was not renewed, and serves on", "subject", l.subject, "account", l.id(), "error", err)
		return old, nil
	case err == nil && !serves(token, s.now()):
		return token, errGone
	default:
		return token, err
	}
}

// ofConnection also returns a name that no earlier connection of the person's had.
func (s *Server) ofConnection(ctx context.Context, l loan) (AccessToken, string, error) {
	c := connection{entry: connectionEntry(l.subject, l.id())}
	read := func(ctx context.Context) (_ AccessToken, err error) {
		c, err = s.store.connection(ctx, l.subject, l.place, s.now())
		return c.Access, err
	}
	token, err := s.freshest(ctx, l, c.key(), read, func(ctx context.Context) (AccessToken, error) { return s.renewConnection(ctx, l, c) })
	// A token that lasts long is seldom renewed, and its connection must still outlast refresh_ttl and the secret.
	if err == nil && token.Token == c.Access.Token && c.Expires.Sub(s.now()) < s.opts.RefreshTTL/10*9 {
		if unlock, err := s.store.lock(ctx, c.key(), 0); err == nil {
			defer unlock()
			_ = s.keepConnection(ctx, c) // The next request tries again.
		}
	}
	return token, c.Made.UTC().Format(time.RFC3339Nano), err
}

func (s *Server) renewConnection(ctx context.Context, l loan, c connection) (AccessToken, error) {
	if c.Session == nil && l.takes(c.Access, s.now()) {
		return c.Access, nil
	} else if c.Session == nil {
		return AccessToken{}, errGone
	}
	asking, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	token, session, err := l.Provider.Refresh(asking, c.Session)
	if err == nil {
		c.Access = token
	}
	if len(session) > 0 {
		c.Session = session
	}
	if errors.Is(err, ErrRefused) {
		// The session stays, since some providers say the same of a client's wrong secret.
		c.Access = AccessToken{}
		s.log.WarnContext(ctx, "an account must be connected again", "subject", l.subject, "account", l.id(), "cause", err)
		return token, errors.Join(errGone, s.store.put(ctx, c.entry, c, c.Expires, s.now()))
	}
	if err != nil {
		err = unavailable("the account's provider cannot be reached", err)
	}
	if saveErr := s.keepConnection(ctx, c); errors.Is(saveErr, errChanged) { // It was disconnected meanwhile.
		return token, errGone
	} else if saveErr != nil {
		return token, saveErr
	}
	return token, err
}

func (s *Server) keepConnection(ctx context.Context, c connection) error {
	c.Expires = s.now().Add(s.opts.RefreshTTL)
	return s.store.put(ctx, c.entry, c, c.Expires, s.now())
}

// ofSignIn lends the provider's token of the person's newest sign-in to this server.
func (s *Server) ofSignIn(ctx context.Context, l loan) (AccessToken, error) {
	ids, err := s.store.signInIDs(ctx, l.subject)
	if err != nil {
		return AccessToken{}, err
	}
	for _, id := range ids {
		var in signIn
		read := func(ctx context.Context) (_ AccessToken, err error) {
			if in, err = s.store.load(ctx, id, s.now()); err != nil || !in.refreshable() || in.Request.Resource != l.resource.URL {
				return AccessToken{}, cmp.Or(err, errGone)
			}
			return l.OfSession(in.Session), s.store.checkEpoch(ctx, in.subject, in.Epoch)
		}
		token, err := s.freshest(ctx, l, personKey(l.subject), read, func(ctx context.Context) (AccessToken, error) {
			err := s.vouch(ctx, &in, nil)
			if refused, ok := errors.AsType[*refusal](err); ok && !refused.isTemporary() {
				err = errGone
			}
			return l.OfSession(in.Session), err
		})
		if !errors.Is(err, errGone) {
			return token, err
		}
	}
	return AccessToken{}, errGone
}
