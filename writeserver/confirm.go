package writeserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	confirmationPrefix = "cf1_"
	// confirmedMark is on the intent that spent a confirmation.
	confirmedMark = "confirmed:"
)

// confirmation is sealed under the call that it is for.
type confirmation struct {
	ID      string `json:"i"`
	Expires int64  `json:"e"`
	Preview string `json:"p"`
}

// confirm makes the model look at the preview before the write runs.
func (c *call) confirm(ctx context.Context, terms *operation.Terms) error {
	if !c.tool.Confirm {
		return nil
	}
	var given confirmation
	plain, err := c.secrets.OpenText(confirmationPrefix+c.binding(), strings.TrimPrefix(c.Confirmation, confirmationPrefix))
	switch {
	case c.Confirmation == "":
		return c.askToConfirm(tool.ConfirmationRequired, "Nothing is done yet.")
	case err != nil || json.Unmarshal(plain, &given) != nil:
		return c.askToConfirm(tool.ConfirmationRequired, "That confirmation is not for this call, so nothing was done.")
	case time.Now().Unix() >= given.Expires:
		return c.askToConfirm(tool.ConfirmationRequired, "That confirmation has expired, so nothing was done.")
	case !slices.Contains(c.previewDigests(), given.Preview):
		return c.askToConfirm(tool.Stale, "Things have changed since that confirmation, so nothing was done.")
	}
	permit := unspent(confirmedMark + given.ID)
	terms.Permits = append(terms.Permits, permit)
	return c.attempt.Ask(ctx, func(ctx context.Context, chain operation.Chain) error {
		view, err := chain.View(ctx, permit.Marks...)
		if err != nil {
			return err
		}
		if valid, err := permit.Valid(ctx, view, time.Now()); valid || err != nil {
			return err
		}
		return c.askToConfirm(tool.ConfirmationRequired, "That confirmation is used up, so this call did nothing.")
	})
}

// unspent is a permit that is good until an intent carries the mark.
func unspent(mark string) operation.Permit {
	return operation.Permit{Marks: []string{mark}, Valid: func(ctx context.Context, view audit.View, _ time.Time) (bool, error) {
		spent, err := operation.Newest(ctx, view, mark)
		return spent == nil && err == nil, err
	}}
}

func (c *call) askToConfirm(code tool.Code, why string) *tool.Error {
	// Text and a number always encode.
	plain, _ := json.Marshal(confirmation{ID: rand.Text()[:16], Expires: time.Now().Add(catalog.ConfirmationLife).Unix(), Preview: c.previewDigests()[0]})
	details := value.Object{{Name: "confirmation", Value: value.String(confirmationPrefix + c.secrets.SealText(confirmationPrefix+c.binding(), plain))}}
	if c.in.Preview != nil {
		details = append(value.Object{{Name: "preview", Value: c.in.Preview}}, details...)
	}
	e := tool.Errorf(code, "%s Check with the user that this is what they want, by the preview in details if there is one. "+
		"If it is, send the same call again with the confirmation from details.", why)
	e.Retry, e.Details = tool.FixCall, value.ForModel(details)
	return e
}
