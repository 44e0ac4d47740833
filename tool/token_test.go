package tool_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/tool"
)

func TestATokenShowsOnlyWhenRevealed(t *testing.T) {
	const text = "the-callers-token"
	caller := tool.Caller{Subject: "clerk", Token: tool.NewToken(text, time.Now())}
	var out bytes.Buffer
	for _, v := range []any{caller.Token, &caller.Token, caller, &caller, struct{ unexported tool.Caller }{caller}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, v)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		if err := json.NewEncoder(&out).Encode(v); err != nil {
			t.Fatal(err)
		}
	}
	if strings.Contains(out.String(), text) || caller.Token.Reveal() != text {
		t.Errorf("revealed %q, and printed %s", caller.Token.Reveal(), &out)
	}
}
