package login

import (
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func (s *Server) admits(in signIn) bool {
	if s.opts.Admit == nil {
		return true
	}
	caller := s.callerOf(in, nil)
	if in.Person.Claims != nil {
		caller.Claims = in.Person.Claims
	}
	return s.opts.Admit(caller)
}

// granted returns those of the scopes that the person may hold now.
func (s *Server) granted(in signIn, scopes []string) []string {
	resource, _ := s.resources.find(in.Request.Resource) // One that is gone has no scopes.
	scopes = common(scopes, resource.names())
	if s.opts.Grants == nil {
		return scopes
	}
	return common(scopes, s.opts.Grants(s.callerOf(in, scopes)))
}

// callerOf is what a server would make of a token with these scopes.
func (s *Server) callerOf(in signIn, scopes []string) tool.Caller {
	grant := s.grantOf(in, scopes)
	payload, _ := json.Marshal(s.claimsOf(grant), value.Lenient) // Text and numbers always encode.
	return tool.Caller{
		Issuer: s.issuer, Subject: grant.Subject, Email: grant.Email, Client: grant.Client,
		Scopes: scopes, Groups: grant.Groups, Claims: payload,
	}
}

// common keeps the order of scopes.
func common(scopes, others []string) []string {
	both, _ := oidc.SplitScopes(scopes, others)
	return both
}
