package catalog_test

import (
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

func TestRecoveryIsKeptFromAdjustedTools(t *testing.T) {
	c, err := catalog.Load(catalog.Source{File: save(t, filepath.Join(t.TempDir(), "postern.yaml"), `
x-step: &step {http: {method: POST, path: /a}, settle: {http: {path: /a}, succeeded_if: "true"}}
services:
  api:
    type: http
    url: https://api.example.com
    idempotency: {header: Idempotency-Key, kept_for: 1h}
    credentials: {open: {none: true}}
    write:
      task: {does: Test., credential: open, steps: [{<<: *step, undo: *step}, *step]}
`)})
	if err != nil {
		t.Fatal(err)
	}
	task := c.WriteTools()[0]
	parts := []*catalog.Tool{task.Stages[0], task.Stages[0].Stage.Undo, task.Stages[1]}
	for _, settles := range []bool{true, false} {
		for i, part := range parts {
			if (part.Settle != nil) != settles || part.Plan.Resendable != settles {
				t.Errorf("part %d has a look-up = %t and a resend = %t, want %t", i, part.Settle != nil, part.Plan.Resendable, settles)
			}
		}
		task.NeverSettle()
	}
}
