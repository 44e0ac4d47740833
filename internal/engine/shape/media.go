package shape

import (
	"encoding/base64"
	"slices"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// takeMedia moves the images, sounds and files out of s.blocks, to go beside the result.
func (s *shaper) takeMedia() {
	s.blocks = slices.DeleteFunc(s.blocks, func(block value.Object) bool {
		media := mediaOf(block)
		if media != nil {
			s.media = append(s.media, media)
		}
		return media != nil
	})
}

// mediaOf returns an image, a sound or a file. It is nil for a block over which a client would refuse the whole result.
func mediaOf(block value.Object) (media value.Object) {
	only := func(from value.Object, names ...string) value.Object {
		return slices.DeleteFunc(slices.Clone(from), func(f value.Field) bool { return !slices.Contains(names, f.Name) || !isText(f.Value) })
	}
	switch file, _ := block.Get("resource").(value.Object); value.Text(block.Get("type")) {
	case "image", "audio":
		if isText(block.Get("mimeType")) {
			media = only(block, "type", "data", "mimeType")
		}
	case "resource":
		if isText(file.Get("uri")) {
			media = only(block, "type").With("resource", only(file, "uri", "mimeType", "blob"))
		}
	}
	if data, err := base64.StdEncoding.DecodeString(base64Of(media)); err != nil || len(data) == 0 {
		return nil
	}
	return media
}

func base64Of(media value.Object) string {
	if file, isFile := media.Get("resource").(value.Object); isFile {
		return value.Text(file.Get("blob"))
	}
	return value.Text(media.Get("data"))
}

// withoutMedia is for structured content that repeats an image, which as text is of no use to a model.
func (s shaper) withoutMedia(source value.Value) value.Value {
	if len(s.media) == 0 {
		return source
	}
	attached := map[string]bool{}
	for _, media := range s.media {
		attached[base64Of(media)] = true
	}
	return value.Rewrite(source, func(text string) string {
		if attached[text] {
			return "(attached)"
		}
		return text
	})
}

// WithMedia sends the blocks after the result's text. There is then no
// structured content, since a client that shows that shows no block.
func WithMedia(result tool.Result, media value.List) tool.Result {
	if len(media) > 0 {
		result.Content = value.JSON(append(value.List{textBlock(string(result.JSON))}, media...))
	}
	return result
}
