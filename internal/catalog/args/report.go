package args

import (
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	longestMessage     = 2000
	longestDescription = 300
	mostUnknown        = 4
)

// report is the bounded message of a refused call.
type report struct {
	parts   []string
	size    int
	unknown int // how many unknown names were sent
	untold  int // how many parts found no room
}

func (r *report) add(part string) {
	part = value.Shorten(part, longestMessage)
	if r.size+len(part) > longestMessage {
		r.untold++
		return
	}
	r.parts = append(r.parts, part)
	r.size += len(part)
}

func (r *report) err() error {
	if len(r.parts) == 0 {
		return nil
	}
	message := strings.Join(r.parts, " ")
	if r.untold > 0 {
		message += fmt.Sprintf(" More arguments are wrong (%d): check each against the tool's schema.", r.untold)
	}
	return tool.Errorf(tool.InvalidArguments, "%s", message)
}

// sentence ends text with a full stop, if it has no end of its own.
func sentence(text string) string {
	if strings.TrimRight(text, ".!?…") != text {
		return text
	}
	return text + "."
}
