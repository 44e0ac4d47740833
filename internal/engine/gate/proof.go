package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	// roomBesideProof is the least of max_bytes that a proof leaves to the result.
	roomBesideProof = 400
	longestProof    = 4096
)

// Prove returns the proof of a finished run, or "" if the tool proves nothing.
// It leaves room bytes for the rest of the result.
func (g *Gates) Prove(ctx context.Context, run *engine.Run, room int) (proof string, left int, err error) {
	proves := run.Tool.Proves
	if proves == nil {
		return "", room, nil
	}
	values, err := proves.Values.Object(ctx, run.Vars)
	if err != nil {
		return "", 0, fmt.Errorf("proves.values: %w", err)
	}
	switch matches := matchesOf(ctx, run); {
	case matches > 1:
		return "", 0, tool.Errorf(tool.Rejected, "More than one record matches, so nothing is verified. Ask the user for details that tell them apart.")
	case matches == 0 || len(values) < len(proves.Values):
		return "", 0, tool.Errorf(tool.NotFound, "Nothing matches, so nothing is verified. Ask the user to check the details.")
	}
	if values, err = asShown(values); err != nil {
		return "", 0, err
	}
	keys := g.writeKeys
	if run.Tool.ReadOnly {
		keys = g.readKeys
	}
	proof = sealProof(keys, proves.Name, run.Input.Caller, values, time.Now().Add(proves.For))
	if left = room - len(proof) - len(`,"proof":""`); left < roomBesideProof || len(proof) > longestProof {
		return "", 0, fmt.Errorf("the proof has %d bytes; prove fewer values, or raise max_bytes", len(proof))
	}
	return proof, left, nil
}

// WithProof adds a proof, if there is one, to a result.
func WithProof(result value.Object, proof string) value.Object {
	if proof == "" {
		return result
	}
	return result.With("proof", value.String(proof))
}

// matchesOf is how many things the check found: the most among the replies
// that it returns or takes values from, or none if any of them is empty.
func matchesOf(ctx context.Context, run *engine.Run) int {
	if run.Last == nil || run.Last.None {
		return 0
	}
	found := []value.Value{run.Last.Value}
	if at := run.Tool.Returns.At; at != nil {
		picked, _ := at.Optional(ctx, run.Vars)
		found = append(found, picked)
	}
	replies, _ := run.Vars.Get("steps").(value.Object)
	for _, reply := range replies {
		fields, _ := reply.Value.(value.Object)
		if rows := fields.Get("rows"); rows != nil && catalog.Uses(run.Tool.Proves.Values.Uses()).Touch("steps", reply.Name, "row") {
			found = append(found, rows)
		}
	}
	counts := make([]int, len(found))
	for i, v := range found {
		if list, isList := v.(value.List); isList {
			counts[i] = len(list)
		} else if v != nil || i == 0 {
			counts[i] = 1
		}
	}
	if slices.Contains(counts, 0) {
		return 0
	}
	return slices.Max(counts)
}

// asShown carries a binary id as the text that stands for it in a result.
func asShown(values value.Object) (value.Object, error) {
	for _, field := range values {
		if data, isBinary := field.Value.(value.Bytes); isBinary {
			text, short := data.Shown()
			if !short {
				return nil, errors.New("proves.values: binary data that is too long for an id cannot be carried; select it as text")
			}
			values = values.With(field.Name, text)
		}
	}
	return values, nil
}

// Proved returns the values that the call's proof vouches for.
func (g *Gates) Proved(t *catalog.Tool, call tool.Call) (value.Object, error) {
	if t.Requires == nil {
		return nil, nil
	}
	values, fault := g.Open(t.Requires, call.Caller, call.Proof)
	if fault == "" {
		return values, nil
	}
	message := fmt.Sprintf("%s Call %s, then send this call again with the proof from its result.", fault, strings.Join(t.Requires.Provers, " or "))
	if !t.ReadOnly {
		message += " This call did nothing, but an earlier attempt may have succeeded: keep the same idempotency_key and arguments."
	}
	err := tool.Errorf(tool.PrerequisiteRequired, "%s", message)
	err.Details = value.JSON(value.Object{{Name: "requires", Value: value.String(t.Requires.Name)}, {Name: "tools", Value: value.Strings(t.Requires.Provers)}})
	return nil, err
}

// Concerned returns the values of the call's proof, if it is genuine, though it may have expired.
// They say whom a refusal is about, and must let nothing through.
func (g *Gates) Concerned(t *catalog.Tool, call tool.Call) (values value.Object) {
	if t.Requires != nil {
		values, _ = g.openAt(time.Time{}, t.Requires, call.Caller, call.Proof)
	}
	return values
}

// Open returns a proof's values, or a sentence on what is wrong with it.
func (g *Gates) Open(p *catalog.Prerequisite, caller tool.Caller, proof string) (values value.Object, fault string) {
	return g.openAt(time.Now(), p, caller, proof)
}

func (g *Gates) openAt(now time.Time, p *catalog.Prerequisite, caller tool.Caller, proof string) (values value.Object, fault string) {
	if proof == "" {
		return nil, fmt.Sprintf("This tool needs a proof of %s first.", p.Name)
	}
	// A name that only write tools prove must not be forgeable with the read server's key.
	var keys keyring.Ring
	if p.ByRead {
		keys = g.readKeys
	}
	if p.ByWrite {
		keys = slices.Concat(keys, g.writeKeys)
	}
	values, expires, genuine := openProof(keys, p, caller, proof)
	switch {
	case !genuine:
		return nil, fmt.Sprintf("The proof is not your proof of %s.", p.Name)
	case !now.Before(expires):
		return nil, "The proof has expired."
	case !p.CarriedBy(values):
		return nil, "The proof is out of date."
	default:
		return values, ""
	}
}
