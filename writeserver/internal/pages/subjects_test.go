package pages_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

// askedUnder returns a site whose issuer has that claims.subject and kinds of sub, and the page of a request.
func askedUnder(t *testing.T, subject, kinds string, requester claims) (*site, string) {
	s := newSite(t, pagesURL)
	s.issuer.change(func() { s.issuer.subjects = strings.Fields(kinds) })
	options := s.options()
	options.Overrides = bytes.Replace(options.Overrides, []byte("issuers: [{"), []byte("issuers: [{claims: {subject: "+subject+"}, "), 1)
	server, err := writeserver.New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	s.server, s.agent = server, s.Client(t, server.Handler(), login.Grant{Subject: "unused", Audience: rig.WriteURL})
	requester["aud"], requester["scope"] = rig.WriteURL, "write"
	s.agent.Token = s.issuer.sign(requester, nil)
	s.proof = s.agent.Call(t.Context(), "billing_verify_customer", `{}`).Want(t, "status", "succeeded").Get("result.proof")
	return s, s.ask(`"payment_id":7731`)
}

func TestPeopleAreComparedUnderTheIssuersClaimPaths(t *testing.T) {
	s, route := askedUnder(t, "[tid, oid]", "pairwise", claims{"sub": "at-the-agent", "tid": "t", "oid": "1"})
	person := func(oid string) account {
		a := staff("at-the-pages-"+oid, "finance")
		a.id["tid"], a.id["oid"] = "t", oid
		return a
	}
	s.signIn(person("1")).submit(route, decision("approve", "")).want(http.StatusConflict, "someone else must decide")
	s.signIn(person("2")).submit(route, decision("approve", "")).want(http.StatusOK, "Approved by")
	s.refund(`"payment_id":7731`).Want(t, "status", "succeeded")
	s.wantRefunds(1)
}

func TestAnIDTokenWithoutUIDIsReadByItsSub(t *testing.T) {
	for name, requester := range map[string]claims{
		"uid is the ID token's sub, as at Okta": {"sub": "someone@example.org", "uid": "00u1"},
		"uid is another name":                   {"sub": "00u1", "uid": "someone"},
	} {
		t.Run(name, func(t *testing.T) {
			s, route := askedUnder(t, "uid", "public", requester)
			s.signIn(staff("00u1", "finance")).submit(route, decision("approve", "")).want(http.StatusConflict, "someone else must decide")
			s.signIn(staff("00u2", "finance")).submit(route, decision("approve", "")).want(http.StatusOK, "Approved by")
		})
	}
	t.Run("sub may be pairwise", func(t *testing.T) {
		s, route := askedUnder(t, "uid", "public pairwise", claims{"sub": "at-the-agent", "uid": "someone"})
		s.signIn(staff("at-the-pages", "finance")).submit(route, decision("approve", "")).want(http.StatusConflict, "cannot be told apart")
	})
}
