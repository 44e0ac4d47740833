package writeserver

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// sighting is backends whose every look-up finds the effect.
type sighting struct{ effects }

func (sighting) ByLookUp(context.Context, *catalog.Tool, engine.Input, string) operation.Outcome {
	return operation.Outcome{Status: operation.Succeeded}
}

func TestNoLookUpSpeaksForAStepThatMayHaveBeenSkipped(t *testing.T) {
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(`services: {api: {type: http, url: "https://api.example.com", credentials: {open: {none: true}}, write: {make: {
  does: Test., credential: open, args: {new: {type: boolean}}, steps: [
    {when: args.new, http: &post {method: POST, path: /a}, undo: {http: *post}, settle: {http: {path: /a}, succeeded_if: "true"}}, {http: *post}]}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	e := newExecutor(byName(c.WriteTools()), nil, sighting{}, nil, nil)
	for wasSent, want := range map[bool]operation.Status{true: operation.Succeeded, false: operation.Unknown} {
		got := e.settle(t.Context(), operation.Unsettled{
			Tool: "api_make", Command: &operation.Command{}, WasSent: wasSent, Stage: func(of *catalog.Tool) *catalog.Tool { return of.Stages[0] },
		})
		if got.Status != want {
			t.Errorf("where it was sent = %t, it is %s, want %s", wasSent, got.Status, want)
		}
	}
}
