package shape

import (
	"context"
	"encoding/base64"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// auto shows an upstream's reply as one item if it fits, and else as a text in pages.
func (s shaper) auto(ctx context.Context, source value.Value) (value.Object, error) {
	if s.Last == nil {
		return s.one(ctx, source)
	}
	// Structured content may repeat an image, which as text is of no use to a model.
	attached := map[string]bool{}
	for _, block := range s.otherBlocks() {
		if _, data := mediaOf(block); data != "" {
			attached[data] = true
		}
	}
	data := asObject(value.Rewrite(source, func(text string) string {
		if attached[text] {
			return "(attached)"
		}
		return text
	}))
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
	found := strings.TrimSpace(s.Last.Text) == "" || jsontext.Value(s.Last.Text).IsValid()
	if !found && s.Last.Items != nil {
		_, found = s.Last.Items()
	}
	value.Rewrite(data, func(text string) string {
		found = found || text == s.Last.Text
		return text
	})
	return found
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

// mediaOf returns an image, a sound or a file, and its base64. It returns
// neither for a block over which a client would refuse the whole result.
func mediaOf(block value.Object) (media value.Object, data string) {
	only := func(from value.Object, names ...string) value.Object {
		return slices.DeleteFunc(slices.Clone(from), func(f value.Field) bool { return !slices.Contains(names, f.Name) || !isText(f.Value) })
	}
	var encoded value.Value
	switch file, _ := block.Get("resource").(value.Object); value.Text(block.Get("type")) {
	case "image", "audio":
		if media = only(block, "type", "data", "mimeType"); media.Get("mimeType") != nil {
			encoded = media.Get("data")
		}
	case "resource":
		if file = only(file, "uri", "mimeType", "blob"); file.Get("uri") != nil {
			media, encoded = only(block, "type").With("resource", file), file.Get("blob")
		}
	}
	text, _ := encoded.(value.String)
	if _, err := base64.StdEncoding.DecodeString(string(text)); err != nil || text == "" {
		return nil, ""
	}
	return media, string(text)
}

// Media returns the blocks that go beside a result of the kind auto, on its first page.
func Media(run *engine.Run, page Page) (blocks value.List) {
	if run.Tool.Returns.Kind != catalog.Auto || page.offset > 0 {
		return nil
	}
	for _, block := range (shaper{Run: run}).otherBlocks() {
		if media, _ := mediaOf(block); media != nil {
			blocks = append(blocks, media)
		}
	}
	return blocks
}

// WithMedia sends the blocks after the result's text. There is then no
// structured content, since a client that shows that shows no block.
func WithMedia(result tool.Result, media value.List) tool.Result {
	if len(media) > 0 {
		result.Content = value.JSON(append(value.List{textBlock(string(result.JSON))}, media...))
	}
	return result
}
