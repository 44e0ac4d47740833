package login

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"
)

// Some providers, such as Dex, keep one refresh token for a person and a client, so each
// sign-in there ends the one before. The person's sign-ins here then share the newest session.
// A revoked sign-in looks the same, so that needs OneRefreshToken, or a second sign-in within justVouched.

// justVouched is how soon after the provider vouched for a sign-in another must begin, to be taken for what ended it.
const justVouched = 2 * time.Minute

// recheckShared is recheck, and tries the person's newest session where that has replaced the sign-in's own.
func (s *Server) recheckShared(ctx context.Context, in *signIn) error {
	refusal := s.recheck(ctx, in)
	if !errors.Is(refusal, ErrRefused) {
		return refusal
	}
	later, err := s.store.signInsOf(ctx, in.subject, s.now())
	if err != nil {
		return err
	}
	later = slices.DeleteFunc(later, func(other signIn) bool {
		return other.id == in.id || len(other.Session) == 0 || !other.Began.After(in.Vouched)
	})
	slices.SortFunc(later, func(a, b signIn) int { return a.Began.Compare(b.Began) })
	if len(later) == 0 || (!s.opts.OneRefreshToken && later[0].Began.Sub(in.Vouched) > justVouched) {
		return refusal
	}
	in.Session, in.Shares = later[len(later)-1].Session, true
	return s.recheck(ctx, in)
}

// followSession hands a rotated session to the other sign-ins that held the old one.
func (s *Server) followSession(ctx context.Context, in signIn, old []byte) error {
	if !in.Shares {
		return nil
	}
	all, err := s.store.signInsOf(ctx, in.subject, s.now())
	for _, other := range all {
		if other.id != in.id && bytes.Equal(other.Session, old) {
			other.Session, other.Shares, other.Vouched = in.Session, true, s.now()
			if err := s.store.save(ctx, other, s.now()); err != nil && !errors.Is(err, errChanged) {
				return err
			}
		}
	}
	return err
}
