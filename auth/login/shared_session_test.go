package login

import (
	"maps"
	"testing"
	"time"
)

func TestSignInsLastAtAProviderThatKeepsOneRefreshToken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		declared bool
		apart    time.Duration
		want     string
	}{
		"one after the other":              {false, time.Minute, "pay refund"},
		"a day apart, as the catalog says": {true, 24 * time.Hour, "pay refund"},
		// This is also how a sign-in looks that the provider revoked, before its person came back.
		"further apart, unasked": {false, justVouched + time.Second, "invalid_grant"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, func(o *Options) { o.OneRefreshToken = c.declared })
			s.provider.keepsOne = true
			first := s.signIn()
			s.pass(c.apart)
			second := s.want(s.redeem(s.code("resource="+readURL), ""), "read")
			for range 3 {
				first, second = s.want(s.refresh(first.Refresh, ""), c.want), s.want(s.refresh(second.Refresh, ""), "read")
			}
			clear(s.provider.sessions)
			s.want(s.refresh(first.Refresh, ""), "invalid_grant")
			s.want(s.refresh(second.Refresh, ""), "invalid_grant")
		})
	}
}

func TestASignInThatOutlivedANewerOneIsNotRevivedByIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first, second := s.signIn(), s.signIn()
	others := maps.Clone(s.provider.sessions)
	first = s.want(s.refresh(first.Refresh, ""), "pay refund")
	maps.DeleteFunc(s.provider.sessions, func(session string, _ bool) bool { return !others[session] })
	s.want(s.refresh(first.Refresh, ""), "invalid_grant")
	s.want(s.refresh(second.Refresh, ""), "pay refund")
}
