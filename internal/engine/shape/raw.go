package shape

import (
	"cmp"
	"context"
	"fmt"

	"github.com/postern-mcp/postern/internal/value"
)

// RawField holds a raw result's content blocks.
const RawField = "content"

// raw keeps an upstream's content blocks. One that does not fit is cut if it
// is text, and else left out, since part of an image is no image.
func (s shaper) raw(ctx context.Context) value.Object {
	var blocks value.List
	if s.Last != nil {
		if blocks = s.Last.Content; s.lastText() != s.Last.Text {
			blocks = append(value.List{textBlock(s.lastText())}, blocks...)
		}
	}
	whole := value.Object{{Name: RawField, Value: append(value.List{}, blocks...)}}
	if value.Size(whole) <= s.room {
		return whole
	}
	note := textBlock(fmt.Sprintf("The result had %d bytes, and was cut to fit. %s", value.Size(blocks), cmp.Or(s.advice(ctx), cutAdvice)))
	room := s.room - value.Size(value.Object{{Name: RawField, Value: value.List{note}}})
	var kept value.List
	for _, block := range blocks {
		fields, _ := block.(value.Object)
		if text, isText := fields.Get("text").(value.String); isText && value.Size(block) >= room {
			clipped, _ := value.Clip(text, room-value.Size(textBlock("")))
			block = textBlock(value.Text(clipped))
		}
		if size := value.Size(block) + len(","); size <= room {
			kept, room = append(kept, block), room-size
		}
	}
	return value.Object{{Name: RawField, Value: append(kept, note)}}
}

func textBlock(text string) value.Object {
	return value.Texts("type", "text", "text", text)
}
