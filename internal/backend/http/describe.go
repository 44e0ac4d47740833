package http

import (
	"context"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// Describe is drivers.Describe for an API.
func Describe(ctx context.Context, asked backend.Request) (value.Object, error) {
	login := asked.Step.Credential.Login.(*httpspec.Login)
	base, err := login.URL.ResolveURL()
	if err != nil {
		return nil, err
	}
	request, secrets, err := (&Client{base: base, headers: login.Headers, limits: value.Limits{ReplyBytes: math.MaxInt}}).build(ctx, asked)
	if err != nil {
		return nil, err
	}
	address := request.URL.String()
	if path := SecretPath(asked.Step); path != "" {
		origin := base.Scheme + "://" + base.Host
		address = origin + "/" + secret.Mask + strings.TrimPrefix(address, origin+"/"+path)
	}
	var headers value.Object
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		text := request.Header.Get(name)
		if secrets.Get(name) != "" || name == "Authorization" || name == "Cookie" {
			text = secret.Mask
		}
		headers = headers.With(name, value.String(text))
	}
	shown := value.Object{{Name: "method", Value: value.String(request.Method)}, {Name: "url", Value: value.String(address)}, {Name: "headers", Value: headers}}
	body, err := io.ReadAll(request.Body)
	switch parsed, notJSON := value.Parse(body, value.DefaultLimits()); {
	case len(body) == 0:
		return shown, err
	case notJSON == nil && asked.Step.Request.(*httpspec.Request).JSON != nil: // A sensitive file is masked only as a whole.
		return shown.With("body", parsed), err
	case utf8.Valid(body):
		return shown.With("body", value.String(body)), err
	default:
		return shown.With("body", value.Bytes(body)), err
	}
}

// SecretPath returns the path of an API's URL from `env` or `file`, since a webhook's path is its secret.
func SecretPath(step *catalog.Step) string {
	login, isAPI := step.Credential.Login.(*httpspec.Login)
	if !isAPI {
		return ""
	}
	base, err := login.URL.ResolveURL()
	if _, written := login.URL.Written(); written || err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(base.EscapedPath(), "/"), "/")
}
