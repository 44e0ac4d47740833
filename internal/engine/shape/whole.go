package shape

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/text/textfile"
	"github.com/postern-mcp/postern/internal/value"
)

// Whole returns a run's text in one piece, as a resource gives it. Past room
// bytes it is cut, at the end of a line if one is near, and says so.
func Whole(ctx context.Context, run *engine.Run, room int) (string, error) {
	s := shaper{Run: run, returns: run.Tool.Returns}
	source, err := s.source(ctx)
	if err != nil {
		return "", err
	}
	text, err := s.textOf(source)
	if err != nil {
		return "", err
	}
	if s.returns.Kind == catalog.Document {
		text = textfile.Decode(text)
	}
	if unshown := countBlocks(notShown, s.otherBlocks()); unshown != "" {
		text += "\n\n[" + unshown + "]"
	}
	if len(text) <= room {
		return text, nil
	}
	note := fmt.Sprintf("\n\n[Cut here: the whole has %d bytes. For the rest, use the tool %s.]", len(text), run.Tool.Name)
	kept := value.Shorten(text, room-len(note))
	if end := strings.LastIndexByte(kept, '\n'); end > len(kept)/2 {
		kept = kept[:end]
	}
	return kept + note, nil
}
