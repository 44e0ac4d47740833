package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/auth"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server/gateway"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Verdict is what a server makes of a token.
type Verdict string

// Unknown is for a token that could not be checked, and may be good.
const (
	Accepted Verdict = "accepted"
	Refused  Verdict = "refused"
	Unknown  Verdict = "unknown"
)

// Access is what a token may do at one server. It has Caller and Tools if the
// token is accepted, and else Why.
type Access struct {
	Server  string       `json:"server"`
	Verdict Verdict      `json:"verdict"`
	Why     string       `json:"why,omitempty"`
	Caller  *Caller      `json:"caller,omitempty"`
	Tools   []ToolAccess `json:"tools,omitempty"`
}

// Caller is a token's holder, as the catalog's rules see it.
type Caller struct {
	Issuer  string   `json:"issuer"`
	Subject string   `json:"subject"`
	Email   string   `json:"email,omitempty"`
	Client  string   `json:"client,omitempty"`
	Groups  []string `json:"groups,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
}

// checkToken fails only a token that works nowhere, since a good one is for one server.
func (n notes) checkToken(ctx context.Context, c *catalog.Catalog, servers []*server, token string) {
	verdicts := map[Verdict]int{}
	for _, s := range servers {
		access := s.access(ctx, c, token)
		if access.Verdict == Accepted && s.challenges {
			s.tryToken(ctx, token, access.Tools)
		}
		verdicts[access.Verdict]++
		n.report.Token = append(n.report.Token, access)
	}
	switch {
	case verdicts[Accepted] > 1:
		n.add(Warning, "token-shared", "the token works at both servers, so whoever holds it to read can also write", "have the provider issue each token for one server")
	case verdicts[Accepted] == 1:
	case verdicts[Unknown] > 0 || len(servers) == 0:
		n.add(Error, "token-unchecked", "the token could not be checked", "mend the other findings, and check again")
	default:
		n.add(Error, "token-refused", "no server accepts the token", "get a new access token for a server's URL, or match the issuer's `url`, `audience` and `claims` to it")
	}
}

// access checks the token with the server's own code.
func (s *server) access(ctx context.Context, c *catalog.Catalog, token string) Access {
	access := Access{Server: s.side.String(), Verdict: Unknown}
	reduced, missing := resolvable(c, s.side)
	var caller, ungranted tool.Caller
	guard, err := gateway.Guard(reduced, s.side, nil, silent)
	if err == nil {
		if caller, err = guard.Identify(ctx, token); err != nil && missing == nil && !errors.Is(err, auth.ErrUnavailable) {
			access.Verdict = Refused
		}
	}
	if ungranted = caller; err == nil && c.Auth.Grants != nil {
		// Grants see the scopes of the token itself.
		reduced.Auth.Grants = nil
		if guard, err = gateway.Guard(reduced, s.side, nil, silent); err == nil {
			ungranted, err = guard.Identify(ctx, token)
		}
	}
	if err != nil {
		access.Why = tidy(errors.Join(missing, err).Error())
		return access
	}
	access.Verdict = Accepted
	access.Caller = &Caller{caller.Issuer, caller.Subject, caller.Email, caller.Client, caller.Groups, slices.Compact(slices.Sorted(slices.Values(caller.Scopes)))}
	access.Tools = toolAccess(c, s.tools, caller, ungranted)
	return access
}

// resolvable returns a copy of the catalog with the issuers whose settings this
// process has, and what it lacks. If it lacks any, no issuer introspects: an
// opaque token of one that is left out could be sent to another.
func resolvable(c *catalog.Catalog, side config.Side) (_ *catalog.Catalog, missing error) {
	reduced, section := *c, *c.Auth
	reduced.Auth = &section
	for _, declared := range c.Auth.Issuers {
		_, err := declared.Resolve(side)
		missing = errors.Join(missing, err)
	}
	if missing == nil {
		return &reduced, nil
	}
	section.Issuers = nil
	for _, declared := range c.Auth.Issuers {
		declared.Introspection = nil
		if _, err := declared.Resolve(side); err == nil {
			section.Issuers = append(section.Issuers, declared)
		}
	}
	return &reduced, missing
}

// tryToken asks the running server, which may have another catalog, clock or network.
func (s *server) tryToken(ctx context.Context, token string, tools []ToolAccess) {
	const rule = "server-token"
	var answer struct {
		Result *struct {
			Tools []struct {
				Name string `json:"name"`
			} `json:"tools"`
		} `json:"result"`
	}
	r, err := s.listTools(ctx, token)
	switch {
	case err != nil:
		s.add(Unchecked, rule, fmt.Sprintf("the token was not tried at %s, as %v", s, err), "check again")
		return
	case r.Status != http.StatusOK || json.Unmarshal(r.Body, &answer, value.Lenient) != nil || answer.Result == nil:
		s.add(Error, rule, fmt.Sprintf("this catalog accepts the token, but %s answers %d and lists no tools", s.url, r.Status),
			"read the reason in the server's log; if there is none, have the proxy pass on the Authorization header")
		return
	}
	var listed, want []string
	for _, t := range answer.Result.Tools {
		if t.Name != catalog.GetOperation && t.Name != catalog.Withdraw {
			listed = append(listed, t.Name)
		}
	}
	for _, t := range tools {
		if t.Allowed {
			want = append(want, t.Name)
		}
	}
	slices.Sort(listed)
	if slices.Sort(want); !slices.Equal(listed, want) {
		s.add(Warning, "server-tools", fmt.Sprintf("%s shows the token other tools than this catalog does: [%s]", s.url, strings.Join(listed, " ")), runThisCatalog)
		return
	}
	s.pass("%s accepts the token, and lists the same tools", s.url)
}
