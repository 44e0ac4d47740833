package operation

import (
	"bytes"
	"context"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine/shape"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
)

// maxRecordedBytes bounds a result, or a refused call's arguments, in the chain.
const maxRecordedBytes = 8 << 10

// keepResult returns the masked and bounded result that the chain may hold.
// Where that is not the whole, the whole goes to Redis, sealed, for replays.
func (j *Journal) keepResult(within trace.Span, id string, success Outcome, sensitive []value.Value) []byte {
	recorded := j.recorded(success.Result, success.Fields, slices.Concat(sensitive, success.Secrets))
	if whole := value.ForModel(success.Result); !bytes.Equal(whole, recorded) {
		ctx, cancel := j.storeContext(within)
		defer cancel()
		if err := j.claims.KeepReply(ctx, id, j.secrets.Seal("reply "+id, whole), j.keyTTL); err != nil {
			j.log.Warn("a reply could not be cached, so a retry will get it masked", "operation_id", id, "error", err)
		}
	}
	return recorded
}

// recorded is as much of a result or a preview as the chain holds.
func (j *Journal) recorded(v value.Object, fields catalog.Sensitive, sensitive []value.Value) []byte {
	return value.ForModel(shape.Fit(fields.Masked(v, sensitive, j.mask), maxRecordedBytes, "The audit trail keeps no more of it."))
}

// resultOf returns a success's cached reply or, failing that, the chain's copy.
func (j *Journal) resultOf(ctx context.Context, o *Operation, shown bool) []byte {
	if !shown {
		return []byte(`{"hint":"The result is shown only with a proof and a sign-in like those that the write was made under."}`)
	}
	if sealed, err := j.claims.Reply(ctx, o.ID()); err == nil && sealed != nil {
		if whole, err := j.secrets.Open("reply "+o.ID(), sealed); err == nil {
			return whole
		}
	}
	switch err := j.chain.Load(ctx, &o.record, chain.ResultPart, chain.CallerPart); {
	case err != nil:
		j.log.Warn("a result could not be read", "operation_id", o.ID(), "error", err)
		return []byte(`{"hint":"The write took effect, but its result cannot be read just now. Ask postern_get_operation later."}`)
	case o.erased():
		return []byte(`{"hint":"The write took effect, but its result has since been erased on request. Use a read tool to see it."}`)
	case len(o.record.Result) == 0:
		return []byte(`{"hint":"The write took effect, but its reply was lost. Use a read tool to see it."}`)
	default:
		return o.record.Result
	}
}

// mask stands in for a sensitive value. Equal values have equal masks, so an
// auditor can still tell that two calls named one card.
func (j *Journal) mask(v value.Value) string { return maskUnder(j.secrets, v) }

func maskUnder(secrets keyring.Ring, v value.Value) string {
	return "masked:" + secrets.Digest("mask", string(value.Canonical(v)))[:16]
}

func (j *Journal) maskText(text string, sensitive []value.Value) string {
	return value.Text(secret.Redact(value.String(text), sensitive, j.mask))
}
