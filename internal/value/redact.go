package value

import (
	"cmp"
	"slices"
	"strings"
)

// shortestSought is the least length at which a secret is sought inside other
// text. A shorter one would match by chance, and is hidden only where it stands alone.
const shortestSought = 3

// Redact returns v with each secret, and each text and number inside one,
// replaced by its mask wherever it shows.
func Redact(v Value, secrets []Value, mask func(Value) string) Value {
	if len(secrets) == 0 {
		return v
	}
	r := redactor{masks: map[string]string{}}
	var sought []string
	for _, leaf := range leaves(nil, List(secrets)) {
		text := Text(leaf)
		if r.masks[text] = mask(leaf); len(text) >= shortestSought {
			sought = append(sought, text)
		}
	}
	// The longest first, so that no part of it is left beside a shorter one's mask.
	slices.SortFunc(sought, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range sought {
		pairs = append(pairs, text, r.masks[text])
	}
	r.inside = strings.NewReplacer(pairs...)
	return r.redact(v)
}

type redactor struct {
	masks  map[string]string
	inside *strings.Replacer
}

func (r redactor) redact(v Value) Value {
	switch v := v.(type) {
	case String, Number:
		text := Text(v)
		if mask, secret := r.masks[text]; secret {
			return String(mask)
		}
		if replaced := r.inside.Replace(text); replaced != text {
			return String(replaced)
		}
	case List:
		redacted := make(List, len(v))
		for i, item := range v {
			redacted[i] = r.redact(item)
		}
		return redacted
	case Object:
		redacted := make(Object, len(v))
		for i, field := range v {
			redacted[i] = Field{Name: r.inside.Replace(field.Name), Value: r.redact(field.Value)}
		}
		return redacted
	}
	return v
}

func leaves(found []Value, v Value) []Value {
	switch v := v.(type) {
	case String, Number:
		if Text(v) != "" {
			found = append(found, v)
		}
	case List:
		for _, item := range v {
			found = leaves(found, item)
		}
	case Object:
		for _, field := range v {
			found = leaves(found, field.Value)
		}
	}
	return found
}
