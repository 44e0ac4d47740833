package openapi

import (
	"cmp"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// The kinds of login, the most fitting first.
const (
	rankBearer = iota
	rankAuthorization
	rankClient
	rankHeader
	rankBasic
	// rankUserToken is a token that the API issues to a person, and which may expire.
	rankUserToken
	rankQuery
	rankCookie
	rankCertificate
)

func (d *document) schemes() value.Object {
	if d.swagger {
		return object(d.root.Get("securityDefinitions"))
	}
	return object(object(d.root.Get("components")).Get("securitySchemes"))
}

// login turns a security scheme into a credential. It is nil if there is no such scheme.
func (d *document) login(name string) *login {
	scheme, _ := d.follow(d.schemes().Get(name))
	advice := text(scheme, "description")
	authorization := func(rank int, advice string, keys func(importer.Variable) value.Object) *login {
		return &login{Login: importer.Login{Name: name, Keys: keys}, in: "header", parameter: "Authorization", rank: rank, advice: advice}
	}
	switch kind, way := text(scheme, "type"), strings.ToLower(text(scheme, "scheme")); {
	case kind == "apiKey":
		return keyLogin(name, text(scheme, "in"), text(scheme, "name"), advice)
	case kind == "basic" || (kind == "http" && way == "basic"):
		return authorization(rankBasic, advice, basic)
	case kind == "http" && way == "bearer":
		return authorization(rankBearer, advice, bearer)
	case kind == "http":
		return keyLogin(name, "header", "Authorization", "give the whole header, which starts with "+text(scheme, "scheme"))
	case kind == "oauth2" && tokenURL(scheme) != "":
		return authorization(rankClient, "give each side's client only the `scopes` that it needs", client(tokenURL(scheme)))
	case kind == "oauth2" || kind == "openIdConnect":
		return authorization(rankUserToken, "give an access token, or act as each caller: change it to `account` (docs/reference/accounts.md) or `token_exchange`", bearer)
	case kind == "mutualTLS":
		return &login{Login: importer.Login{Name: name, Keys: certificate}, rank: rankCertificate, advice: advice}
	default:
		return nil
	}
}

func keyLogin(name, in, parameter, advice string) *login {
	l := &login{in: in, parameter: parameter, rank: rankHeader, advice: advice}
	switch {
	case parameter == "" || (in != "header" && in != "query" && in != "cookie"):
		return nil
	case in == "query":
		l.rank = rankQuery
	case in == "cookie":
		l.cookie = parameter
		l.in, l.parameter, l.rank, l.advice = "header", "Cookie", rankCookie, "give it as "+parameter+"=VALUE"
	case strings.EqualFold(parameter, "Authorization"):
		l.rank, l.advice = rankAuthorization, cmp.Or(advice, "give the whole header, with any word such as Bearer")
	}
	l.Login = importer.Login{Name: name, Keys: func(env importer.Variable) value.Object {
		return mapping(l.in, mapping("name", value.String(l.parameter)).With("value", env("key")))
	}}
	return l
}

func bearer(env importer.Variable) value.Object { return mapping("bearer", env("token")) }

func basic(env importer.Variable) value.Object {
	return mapping("basic", mapping("user", env("user")).With("password", env("password")))
}

func certificate(env importer.Variable) value.Object {
	return mapping("none", value.Bool(true)).With("tls", mapping("cert", env("cert")).With("key", env("cert key")))
}

// tokenURL is that of the scheme's client credentials flow, if it has one.
func tokenURL(scheme value.Object) string {
	if text(scheme, "flow") == "application" {
		return text(scheme, "tokenUrl")
	}
	return text(object(object(scheme.Get("flows")).Get("clientCredentials")), "tokenUrl")
}

func client(tokenURL string) func(importer.Variable) value.Object {
	return func(env importer.Variable) value.Object {
		var address value.Value = value.String(tokenURL)
		if !isServerURL(tokenURL) || !strings.HasPrefix(tokenURL, "https://") {
			address = env("token url")
		}
		return mapping("client_credentials", mapping("token_url", address).With("id", env("client id")).With("secret", env("client secret")))
	}
}
