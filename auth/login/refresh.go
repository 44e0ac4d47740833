package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
)

const (
	// recheckTimeout bounds the wait for the provider, and that for another refresh.
	recheckTimeout = 25 * time.Second
	// lockLifetime also covers the commands around a check.
	lockLifetime = recheckTimeout + 15*time.Second
)

// refresh takes turns with the other refreshes of its person, since the
// provider's own refresh token may work only once.
func (s *Server) refresh(ctx context.Context, client clients.Client, form url.Values) (tokens, error) {
	arrived := s.now()
	var presented ticket
	if !s.sealer.open(asRefreshToken, form.Get("refresh_token"), &presented) {
		return tokens{}, errGone
	}
	in, err := s.store.load(ctx, presented.SignIn, s.now())
	if err != nil {
		return tokens{}, err
	}
	unlock, err := s.store.lock(ctx, personKey(in.subject), recheckTimeout)
	if err != nil {
		return tokens{}, err
	}
	defer unlock()

	// What the provider has rotated must be stored, even if the client hangs up.
	ctx = context.WithoutCancel(ctx)
	if in, err = s.store.load(ctx, presented.SignIn, s.now()); err == nil {
		err = s.store.checkEpoch(ctx, in.subject, in.Epoch)
	}
	switch {
	case err != nil:
		return tokens{}, err
	case in.Request.Client != client.ID:
		return tokens{}, refuse("invalid_grant", "the refresh token is another client's")
	case in.Proved && !client.Proved:
		return tokens{}, refuse("invalid_client", "authenticate as this client did when it signed in").with(http.StatusUnauthorized, nil)
	case presented.Serial != in.Serial && !in.forgives(presented, arrived):
		return tokens{}, s.endAndRefuse(ctx, in, tokenReused, "the refresh token was already used")
	}
	asked, err := s.narrowed(in, form)
	if err != nil {
		return tokens{}, err
	}
	if presented.Serial == in.Serial {
		return s.renew(ctx, in, asked)
	}
	// The same token was sent twice, and the first request has just asked the provider. Both get the new refresh token.
	return s.grantedTokens(in, asked)
}

// narrowed returns the scopes that a refresh asks for. The sign-in keeps all of its own.
func (s *Server) narrowed(in signIn, form url.Values) ([]string, error) {
	asked, _ := s.resources.parseScopes(form.Get("scope"))
	if len(common(asked, in.Scopes)) < len(asked) {
		return nil, refuse("invalid_scope", "a refresh cannot add a scope; sign in again to ask for it")
	}
	if len(asked) == 0 {
		asked = in.Scopes
	}
	return asked, in.Request.checkTarget(form)
}

// renew spends the refresh token, unless it fails.
func (s *Server) renew(ctx context.Context, in signIn, asked []string) (tokens, error) {
	var answer tokens
	err := s.vouch(ctx, &in, func() (err error) {
		next := in
		next.rotate(s.now())
		if answer, err = s.grantedTokens(next, asked); err == nil {
			in = next
		}
		return err
	})
	return answer, err
}

// vouch asks the provider whether a sign-in still stands, and ends it if not. Otherwise it
// calls beforeSaving, if that is set, and saves the sign-in. It needs the person's lock.
func (s *Server) vouch(ctx context.Context, in *signIn, beforeSaving func() error) error {
	err := s.recheckShared(ctx, in)
	switch {
	case errors.Is(err, ErrRefused):
		return s.endAndRefuse(ctx, *in, providerRefused, "the provider no longer accepts this sign-in", "cause", err)
	case err != nil:
		err = unavailable("the provider cannot be reached; keep the token, and try again shortly", err)
	case !s.admits(*in) || !s.hasAccess(*in):
		return s.endAndRefuse(ctx, *in, notAllowed, "this account no longer has access")
	case beforeSaving != nil:
		err = beforeSaving()
	}
	// Even a failed check may have brought a new session.
	if saveErr := s.store.save(ctx, *in, s.now()); errors.Is(saveErr, errChanged) {
		return errGone
	} else if saveErr != nil {
		return saveErr
	}
	return err
}

func (s *Server) recheck(ctx context.Context, in *signIn) error {
	asking, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	person, session, err := s.opts.Provider.Recheck(asking, in.Session)
	if old := in.Session; len(session) > 0 {
		in.Session = session
		err = errors.Join(err, s.followSession(ctx, *in, old))
	}
	switch {
	case err != nil:
		return err
	case person.Subject != in.Person.Subject:
		return fmt.Errorf("%w: it now names another subject", ErrRefused)
	default:
		in.Person, in.Vouched = person, s.now()
		return nil
	}
}

func (s *Server) hasAccess(in signIn) bool {
	_, served := s.resources.find(in.Request.Resource)
	return served && (len(in.Scopes) == 0 || len(s.granted(in, in.Scopes)) > 0)
}

func (s *Server) grantedTokens(in signIn, asked []string) (tokens, error) {
	scopes := s.granted(in, asked)
	if len(scopes) == 0 && len(asked) > 0 {
		return tokens{}, refuse("invalid_scope", "this account is no longer granted any of these scopes")
	}
	return s.tokensOf(in, scopes)
}
