package mcp

import (
	"strings"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// redactor returns text without certain secrets.
type redactor func(text string) string

// hiding seeks each secret, and each line of one.
func hiding(secrets []string) redactor {
	var sought []string
	for _, secret := range secrets {
		for _, part := range append(strings.Split(secret, "\n"), secret) {
			sought = append(sought, strings.TrimSpace(part))
		}
	}
	return func(text string) string { return string(secret.Secrets([]byte(text), sought)) }
}

// within works on decoded text, so that no way of escaping a secret slips past.
func (hide redactor) within(v value.Value) value.Value {
	return value.Rewrite(v, func(text string) string {
		if len(text) < secret.ShortestSought {
			return text // A reply may have millions of these.
		}
		return hide(text)
	})
}

// resolve returns each variable's value, and those of them that are secret.
func resolve(variables []Variable) (values, secrets []string, err error) {
	for _, variable := range variables {
		text, err := variable.Value()
		if err != nil {
			return nil, nil, err
		}
		if values = append(values, text); variable.Secret {
			secrets = append(secrets, text)
		}
	}
	return values, secrets, nil
}
