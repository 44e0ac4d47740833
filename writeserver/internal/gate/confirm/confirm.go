// Package confirm makes the model look at a write's preview before the write runs.
package confirm

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	prefix        = "cf2_"
	format1Prefix = "cf1_"
	// spentMark is on the intent that spent a confirmation.
	spentMark = "confirmed:"
)

// confirmation is sealed under the call that it is for.
type confirmation struct {
	ID      string `json:"i"`
	Expires int64  `json:"e"`
	Preview string `json:"p"`
}

// Gate is the gate of `confirm: true`.
type Gate struct{}

// Check implements gate.Gate.
func (Gate) Check(ctx context.Context, a *operation.Attempt) (none operation.Permit, _ error) {
	if !a.Tool.Confirm {
		return none, nil
	}
	switch given, err := open(a); {
	case a.Command.Confirmation == "":
		return none, ask(a, tool.ConfirmationRequired, "Nothing is done yet.")
	case err != nil:
		return none, ask(a, tool.ConfirmationRequired, "That confirmation is not for this call, so nothing was done.")
	case a.Now().Unix() >= given.Expires:
		return none, ask(a, tool.ConfirmationRequired, "That confirmation has expired, so nothing was done.")
	case !slices.Contains(gate.PreviewDigests(a), given.Preview):
		return none, ask(a, tool.Stale, "Things have changed since that confirmation, so nothing was done.")
	default:
		return spend(ctx, a, spentMark+given.ID)
	}
}

func open(a *operation.Attempt) (given confirmation, _ error) {
	sealed, label := strings.TrimPrefix(a.Command.Confirmation, prefix), prefix+gate.Binding(a)
	if old, isOld := strings.CutPrefix(a.Command.Confirmation, format1Prefix); isOld {
		sealed, label = old, format1Prefix+gate.Format1Binding(a)
	}
	plain, err := a.Secrets().OpenText(label, sealed)
	if err != nil {
		return given, err
	}
	return given, json.Unmarshal(plain, &given)
}

// spend returns a permit that is good until an intent carries the mark.
func spend(ctx context.Context, a *operation.Attempt, mark string) (operation.Permit, error) {
	permit := operation.Permit{Marks: []string{mark}, Recheck: func(ctx context.Context, view chain.View, _ time.Time) error {
		spent, err := operation.Newest(ctx, view, mark)
		if spent != nil {
			return operation.Changed()
		}
		return err
	}}
	return permit, a.Ask(ctx, func(ctx context.Context, store operation.Chain) error {
		view, err := store.View(ctx, mark)
		if err != nil {
			return err
		}
		if spent, err := operation.Newest(ctx, view, mark); spent == nil {
			return err
		}
		return ask(a, tool.ConfirmationRequired, "That confirmation is used up, so this call did nothing.")
	})
}

func ask(a *operation.Attempt, code tool.Code, why string) *tool.Error {
	// Text and a number always encode.
	plain, _ := json.Marshal(confirmation{ID: rand.Text()[:16], Expires: a.Now().Add(catalog.ConfirmationLife).Unix(), Preview: gate.PreviewDigests(a)[0]})
	details := value.Object{{Name: "confirmation", Value: value.String(prefix + a.Secrets().SealText(prefix+gate.Binding(a), plain))}}
	if preview := a.Command.Preview; preview != nil {
		details = append(value.Object{{Name: "preview", Value: preview}}, details...)
	}
	e := tool.Errorf(code, "%s Check with the user that this is what they want, by the preview in details if there is one. "+
		"If it is, send the same call again with the confirmation from details.", why)
	e.Retry, e.Details = tool.FixCall, value.ForModel(details)
	return e
}
