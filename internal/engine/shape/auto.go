package shape

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// auto shows an upstream's reply as one item if it fits, and else as a text in pages.
func (s shaper) auto(ctx context.Context, source value.Value) (value.Object, error) {
	if s.Last == nil {
		return s.one(ctx, source)
	}
	data := asObject(s.withoutMedia(source))
	if !s.repeatsText(source) {
		data = withOwn(data, "text", value.String(s.Last.Text))
	}
	if s.page.offset == 0 && value.Size(data) <= s.room {
		return data, nil
	}
	s.page.limit = math.MaxInt
	return s.text(ctx, s.asText(data))
}

// repeatsText reports whether the reply's data says all that its text does.
func (s shaper) repeatsText(data value.Value) bool {
	if strings.TrimSpace(s.Last.Text) == "" || holdsText(data, s.Last.Text) || jsontext.Value(s.Last.Text).IsValid() {
		return true
	}
	if s.Last.Items == nil {
		return false
	}
	_, isList := s.Last.Items()
	return isList
}

func holdsText(v value.Value, text string) bool {
	switch v := v.(type) {
	case value.List:
		return slices.ContainsFunc(v, func(item value.Value) bool { return holdsText(item, text) })
	case value.Object:
		return slices.ContainsFunc(v, func(f value.Field) bool { return f.Name == text || holdsText(f.Value, text) })
	default:
		return v == value.String(text)
	}
}

// asText prefers the upstream's own text, which has its lines.
func (s shaper) asText(data value.Object) value.Value {
	if written, err := value.ParseReply([]byte(s.Last.Text), value.DefaultLimits()); err == nil && value.Equal(asObject(written), data) {
		return value.String(s.Last.Text)
	}
	if len(data) == 1 && isText(data[0].Value) {
		return data[0].Value
	}
	return value.String(value.JSON(data))
}
