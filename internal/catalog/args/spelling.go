package args

import (
	"net/netip"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/value"
)

// AsSent returns the arguments, but for the gateway's own, as the caller wrote them: not
// coerced, and without defaults. No edit of a schema changes what it gives.
// It is nil if any of them cannot be parsed, since the rest would be another call.
func (s *Schema) AsSent(raw []byte) value.Object {
	r := reading{schema: s}
	own := value.Object{}
	for _, field := range r.decode(raw) {
		if a := s.byName[field.Name]; a == nil || a.set == nil {
			own = append(own, field)
		}
	}
	if r.err() != nil {
		return nil
	}
	return own
}

// OneSpelling writes each value that has several spellings, such as a UUID in
// either case, in one of them. It is for comparing calls: a backend gets what was sent.
func (s *Schema) OneSpelling(arguments value.Object) value.Object {
	spelled := make(value.Object, len(arguments))
	for i, field := range arguments {
		if spelled[i] = field; s.byName[field.Name] != nil {
			spelled[i].Value = s.byName[field.Name].form.oneSpelling(field.Value)
		}
	}
	return spelled
}

func (f *form) oneSpelling(v value.Value) value.Value {
	if f == nil {
		return v
	}
	switch v := v.(type) {
	case value.String:
		return value.String(spell(f.format, string(v)))
	case value.List:
		items := make(value.List, len(v))
		for i, item := range v {
			items[i] = f.item(i).oneSpelling(item)
		}
		return items
	case value.Object:
		fields := make(value.Object, len(v))
		for i, field := range v {
			fields[i] = value.Field{Name: field.Name, Value: f.field(field.Name).oneSpelling(field.Value)}
		}
		return fields
	default:
		return v
	}
}

// spell goes into stored fingerprints, so what it gives for a format must never change.
func spell(format, text string) string {
	switch format {
	case "uuid", "hostname", "time", "duration":
		return strings.ToLower(text)
	case "email":
		// Only the domain is sure to ignore case.
		at := max(strings.LastIndexByte(text, '@'), 0)
		return text[:at] + strings.ToLower(text[at:])
	case "ipv6":
		if address, err := netip.ParseAddr(text); err == nil {
			return address.String()
		}
	case "date-time":
		if instant, err := time.Parse(time.RFC3339Nano, strings.ToUpper(text)); err == nil {
			return instant.UTC().Format(time.RFC3339Nano)
		}
	}
	return text
}

// Unworded returns a schema without the keywords that only describe it.
func Unworded(schema value.Object) value.Value {
	return rewrite(schema, nil, func(schema value.Object, _ path) value.Object {
		return schema.Without("title", "description", "examples", "$comment")
	})
}
