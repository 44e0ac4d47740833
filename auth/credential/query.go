package credential

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/tool"
)

// Query is a secret in a parameter of the URL, for an API that takes it nowhere
// else. Whoever sends the request must call Presented.AddTo.
type Query struct {
	Name  string
	Value Source
}

func (q Query) check() error { return errorOf(q.read()) }

func (q Query) obtain(context.Context, tool.Caller) (material, error) { return usable(q.read()) }

func (q Query) read() (material, error) {
	if q.Name == "" {
		return material{}, errors.New("query.name is missing; name the parameter that the API reads its key from")
	}
	text, err := q.Value.read("query.value")
	// A link that holds the request's URL as a parameter escapes it a second time.
	secrets := []string{escapeQuery(text)}
	if len(text) < secret.ShortestCredential {
		secrets = append(secrets, q.Name+"="+text)
	}
	return material{name: q.Name, value: text, secrets: secrets, inQuery: true}, err
}

// escapeQuery spells a space as %20, since only in a form is + sure to mean one.
func escapeQuery(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (p material) addTo(target *url.URL) {
	if !p.inQuery {
		return
	}
	pairs := slices.DeleteFunc(strings.Split(target.RawQuery, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(key)
		return pair == "" || name == p.name
	})
	target.RawQuery = strings.Join(append(pairs, escapeQuery(p.name)+"="+escapeQuery(p.value)), "&")
}
