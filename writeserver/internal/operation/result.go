package operation

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// maxRecordedBytes bounds a result, or a refused call's arguments, in the chain.
const maxRecordedBytes = 8 << 10

// keepResult returns the masked and bounded result that the chain may hold.
// Where that is not the whole, the whole goes to Redis, sealed, for replays.
func (k *Keeper) keepResult(within trace.Span, id string, result value.Object, sensitive []value.Value) json.RawMessage {
	masked, _ := secret.Redact(result, sensitive, k.Mask).(value.Object)
	recorded := value.ForModel(shape.Fit(masked, maxRecordedBytes, "The audit trail keeps no more of it."))
	if whole := value.ForModel(result); !bytes.Equal(whole, recorded) {
		ctx, cancel := k.storeContext(within)
		defer cancel()
		if err := k.claims.KeepReply(ctx, id, k.secrets.Seal("reply "+id, whole), k.keyTTL); err != nil {
			k.log.Warn("a reply could not be cached, so a retry will get it masked", "operation_id", id, "error", err)
		}
	}
	return recorded
}

// resultOf returns a success's cached reply or, failing that, the chain's copy.
func (k *Keeper) resultOf(ctx context.Context, o *Operation, proofs []string) json.RawMessage {
	if !o.isShownUnder(proofs) {
		return json.RawMessage(`{"hint":"The result is shown only with a proof like the one that the write was made under."}`)
	}
	if sealed, err := k.claims.Reply(ctx, o.ID()); err == nil && sealed != nil {
		if whole, err := k.secrets.Open("reply "+o.ID(), sealed); err == nil {
			return whole
		}
	}
	if len(o.record.Result) == 0 {
		return json.RawMessage(`{"hint":"The write took effect, but its reply was lost. Use a read tool to see it."}`)
	}
	return o.record.Result
}

// isShownUnder keeps apart the customers whom one service account carries.
func (o *Operation) isShownUnder(proofs []string) bool {
	return o.state.Proof == "" || slices.Contains(proofs, o.state.Proof)
}

// Mask stands in for a sensitive value. Equal values have equal masks, so an
// auditor can still tell that two calls named one card.
func (k *Keeper) Mask(v value.Value) string {
	return "masked:" + k.secrets.Digest("mask", string(value.Canonical(v)))[:16]
}

func (k *Keeper) maskText(text string, sensitive []value.Value) string {
	return value.Text(secret.Redact(value.String(text), sensitive, k.Mask))
}
