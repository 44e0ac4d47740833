package mcp

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

// lastWords takes the client's log, and keeps what a child printed before it
// died. The client has taken the secrets out. Read text once the client is closed.
type lastWords struct{ text string }

func (w *lastWords) Write(record []byte) (int, error) {
	var exit struct {
		Stderr []string `json:"stderr"`
	}
	if json.Unmarshal(record, &exit, value.Lenient) == nil && len(exit.Stderr) > 0 {
		w.text = " (it printed: " + strings.Join(exit.Stderr, " ") + ")"
	}
	return len(record), nil
}
