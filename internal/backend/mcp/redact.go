package mcp

import (
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// redactor returns text without certain secrets.
type redactor func(text string) string

func hiding(secrets []string) redactor { return secret.New(secrets...).RedactString }

// within works on decoded text, so that no way of escaping a secret slips past.
func (hide redactor) within(v value.Value) value.Value { return value.Rewrite(v, hide) }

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
