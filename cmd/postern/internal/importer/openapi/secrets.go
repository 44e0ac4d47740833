package openapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/value"
)

// Many documents declare the API's token as a plain parameter. These match folded names.
var (
	secretName = regexp.MustCompile(`(api|auth|access|private|bearer|oauth|subscription|app|application|developer|license)(key|token|secret)$|` +
		`(client|consumer)secret$|secretkey$|authorization$|^x?(jwt|bearer)$`)
	// A header of such a name is a login too. In a query or a cookie it takes the description to tell.
	secretHeader = regexp.MustCompile(`token$|auth$|authentication$|secret$|password$`)
	maybeSecret  = regexp.MustCompile(`token$|key$|auth$|session(id)?$|sid$`)
	secretWords  = regexp.MustCompile(`(?i)\b(api|access|auth|bearer|session|secret)[ _-]?(key|token)\b|\b(authenticat|authoriz|credential)`)
	// otherToken names a page, a lock or a request, and lets nobody in.
	otherToken = regexp.MustCompile(`page|next|continu|cursor|sync|delta|lock|idempoten|request|clienttoken|csrf|xsrf|captcha|device|push|confirm`)
)

// looksSecret holds for a parameter that seems to carry the API's login.
func (o *operation) looksSecret(p parameter) bool {
	name, schema := folded(p.name), o.doc.outline(p.schema)
	switch {
	case p.in != "header" && p.in != "query" && p.in != "cookie",
		p.in != "query" && !httpspec.IsHeaderName(p.name),
		schema.kind() != "string" && schema.kind() != "",
		schema.keys.Get("enum") != nil, otherToken.MatchString(name):
		return false
	}
	return secretName.MatchString(name) || (p.in == "header" && secretHeader.MatchString(name)) ||
		(maybeSecret.MatchString(name) && secretWords.MatchString(p.description))
}

// parameterLogin is the credential of an operation that names no scheme, or nil.
func (o *operation) parameterLogin() *login {
	var logins []*login
	for _, p := range o.parameters {
		if o.looksSecret(p) || o.repeatsScheme(p) {
			l := keyLogin(p.name, p.in, p.name, p.description)
			if l != nil {
				l.isParameter, logins = true, append(logins, l)
			}
		}
	}
	if logins == nil {
		return nil
	}
	return slices.MinFunc(logins, byFit)
}

func (o *operation) repeatsScheme(p parameter) bool {
	return p.name != "" && slices.ContainsFunc(o.doc.schemes(), func(scheme value.Field) bool {
		return p.isSameAs(parameter{name: text(object(scheme.Value), "name"), in: text(object(scheme.Value), "in")})
	})
}

// isLogin holds for a parameter that carries a secret, which a model is never asked for.
func (r *request) isLogin(p parameter) bool {
	switch {
	case r.login.is(p.in, p.name) || (p.in == "cookie" && r.login != nil && r.login.cookie == p.name):
	case !r.looksSecret(p) && !r.repeatsScheme(p):
		name := folded(p.name)
		if p.required && !otherToken.MatchString(name) && ((p.in == "header" && maybeSecret.MatchString(name)) || (p.in == "query" && (name == "token" || name == "key"))) {
			r.draft.Notef("%s is an argument; if it carries the API's login, make it the credential, since a model cannot know it", p.name)
		}
		return false
	case !p.required:
		r.draft.Notef("%s is left out: it is one of the API's logins", p.name)
	case p.in == "header" && !strings.EqualFold(p.name, "Authorization") && !httpspec.IsFramingHeader(p.name):
		r.service.addSecretHeader(p.name)
		r.draft.Notef("%s is a second secret, which the service's `headers` send with every request", p.name)
		if !r.reads() {
			r.draft.Notef("the read server will hold %s too; if only writes need it, give them a service of their own", p.name)
		}
	default:
		r.draft.Notef("%s is left out, though it is required: it is a second secret, and a tool has one credential", p.name)
	}
	return true
}

func (s *service) addSecretHeader(name string) {
	if !slices.ContainsFunc(s.secretHeaders, func(other string) bool { return strings.EqualFold(name, other) }) {
		s.secretHeaders = append(s.secretHeaders, name)
	}
}

// address is asked for once the tools are drafted, and so has only the headers that they need.
func (s *service) address(env importer.Variable) value.Object {
	keys := s.server.address(env)
	var headers value.Object
	for _, name := range s.secretHeaders {
		headers = headers.With(name, env(name))
	}
	if headers == nil {
		return keys
	}
	return keys.With("headers", headers)
}
