package upstream

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	mask = "[redacted]"
	// shortestSecret spares values such as 1, 8080 and false, which replies hold by chance.
	shortestSecret = 6
)

// redactor returns text without certain secrets.
type redactor func(text string) string

// hiding seeks each secret, and each line of one, as it is and as JSON and URLs escape it.
func hiding(secrets []string) redactor {
	var sought []string
	for _, secret := range secrets {
		for _, part := range append(strings.Split(secret, "\n"), secret) {
			if part = strings.TrimSpace(part); len(part) < shortestSecret {
				continue
			}
			forHTML, _ := json.Marshal(part) // A string always encodes.
			sought = append(sought, part, url.QueryEscape(part), unquoted(value.JSON(value.String(part))), unquoted(forHTML))
		}
	}
	// The longest first, so that no part of it is left beside a shorter one's mask.
	slices.SortFunc(sought, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	var pairs []string
	for _, text := range slices.Compact(sought) {
		pairs = append(pairs, text, mask)
	}
	return strings.NewReplacer(pairs...).Replace
}

func unquoted(literal []byte) string { return string(literal[1 : len(literal)-1]) }

// within works on decoded text, so that no way of escaping a secret slips past.
func (hide redactor) within(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String, value.Number:
		if text := hide(value.Text(v)); text != value.Text(v) {
			return value.String(text)
		}
	case value.List:
		hidden := make(value.List, len(v))
		for i, item := range v {
			hidden[i] = hide.within(item)
		}
		return hidden
	case value.Object:
		hidden := make(value.Object, len(v))
		for i, field := range v {
			hidden[i] = value.Field{Name: hide(field.Name), Value: hide.within(field.Value)}
		}
		return hidden
	}
	return v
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
