package args

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// decode returns the members of raw, which may itself be JSON text.
func (r *reading) decode(raw []byte) value.Object {
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	sent, err := value.Parse(raw, r.schema.within)
	if text, ok := sent.(value.String); ok && (text == "" || kindsOfText(text) == objects) {
		return r.decode([]byte(text))
	}
	object, isObject := sent.(value.Object)
	if err != nil && jsontext.Value(raw).Kind() == '{' {
		return r.salvage(raw, err)
	}
	if err != nil || sent != nil && !isObject {
		r.refuseWhole()
	}
	return object
}

func (r *reading) refuseWhole() {
	r.cutShort = true
	r.add("The arguments must be one valid JSON object, with a member for each argument.")
}

// salvage reads an object that failed to parse one member at a time, so that
// the sound arguments still reach the audit trail and each bad one is named.
func (r *reading) salvage(raw []byte, whole error) value.Object {
	r.unreadable = map[string]bool{}
	var sent value.Object
	seen := map[string]bool{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		var member value.Field
		if member, err = r.salvageMember(decoder, seen); err == nil {
			sent = append(sent, member)
		}
	}
	// The decoder gives up on extreme nesting, where the first parse gave a reason.
	refused, ok := errors.AsType[*value.ParseError](whole)
	if err != nil && ok && len(refused.Path) > 0 && r.schema.byName[refused.Path[0]] != nil {
		r.cutShort = true
		r.refuseUnreadable(r.schema.byName[refused.Path[0]], refused)
	} else if err != nil || len(r.unreadable) == 0 && !slices.ContainsFunc(sent, r.isUnknown) {
		r.refuseWhole()
	}
	return sent
}

func (r *reading) isUnknown(field value.Field) bool { return r.schema.byName[field.Name] == nil }

// salvageMember returns the next member, without its value if that cannot be used.
func (r *reading) salvageMember(decoder *jsontext.Decoder, seen map[string]bool) (value.Field, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return value.Field{}, err
	}
	member := value.Field{Name: token.String()}
	text, err := decoder.ReadValue()
	a := r.schema.byName[member.Name]
	if err != nil || a == nil {
		return member, err
	}
	if seen[a.Name] {
		r.refuseUnreadable(a, &value.ParseError{Reason: "is given twice, so send it once"})
		return member, nil
	}
	seen[a.Name] = true
	// Inside an object of its own, the value has the depth that it had in the call.
	alone, err := value.Parse(fmt.Appendf(nil, `{%q:%s}`, a.Name, []byte(text)), r.schema.within)
	if refused, ok := errors.AsType[*value.ParseError](err); ok {
		r.refuseUnreadable(a, refused)
	}
	member.Value = path{a.Name}.find(alone)
	return member, nil
}

func (r *reading) refuseUnreadable(a *argument, why *value.ParseError) {
	if !r.unreadable[a.Name] {
		r.unreadable[a.Name] = true
		r.refuse(a, nil, &fault{at: why.Path[min(1, len(why.Path)):], complaint: why.Reason})
	}
}
