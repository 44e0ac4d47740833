package operation

import (
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Command is one call of a write tool, in the one form in which it is run,
// waits for approval and is kept for recovery.
type Command struct {
	Tool string
	// Input has the caller, the arguments with their defaults, the proof's values and the preview.
	engine.Input
	// Sent is the arguments as the caller wrote them. Nil stands for Input's.
	Sent value.Object
	// Dialog is stored without CanAsk, since a stored call has no client.
	Dialog tool.Dialog

	Key, After, RepeatOf, Confirmation string
	TraceID, Reference                 string
	// Approval is set when that request's approval runs the call, with no caller there. It is not stored.
	Approval string
}

// storedCommand is a Command as the chain holds it, sealed. It never has the
// caller's token. Version 1 had only the members up to Claims.
type storedCommand struct {
	Version   int            `json:"v"`
	Arguments jsontext.Value `json:"arguments"`
	Proof     jsontext.Value `json:"proof,omitzero"`
	Preview   jsontext.Value `json:"preview,omitzero"`
	Issuer    string         `json:"issuer"`
	Subject   string         `json:"subject"`
	Email     string         `json:"email,omitzero"`
	Client    string         `json:"client,omitzero"`
	Scopes    []string       `json:"scopes,omitempty"`
	Groups    []string       `json:"groups,omitempty"`
	Claims    jsontext.Value `json:"claims,omitzero"`

	Tool         string         `json:"tool,omitzero"`
	Sent         jsontext.Value `json:"sent,omitzero"`
	State        string         `json:"request_state,omitzero"`
	Answer       tool.Answer    `json:"answer,omitzero"`
	Key          string         `json:"key,omitzero"`
	After        string         `json:"after,omitzero"`
	RepeatOf     string         `json:"repeat_of,omitzero"`
	Confirmation string         `json:"confirmation,omitzero"`
	TraceID      string         `json:"trace_id,omitzero"`
	Reference    string         `json:"reference,omitzero"`
}

const commandVersion = 2

// MarshalJSON implements json.Marshaler.
func (c Command) MarshalJSON() ([]byte, error) {
	encode := func(object value.Object) jsontext.Value {
		if object == nil {
			return nil
		}
		return value.JSON(object)
	}
	if value.Equal(c.Sent, c.Arguments) {
		c.Sent = nil
	}
	who := c.Caller
	return json.Marshal(storedCommand{
		Version: commandVersion, Tool: c.Tool, Arguments: value.JSON(c.Arguments), Sent: encode(c.Sent), Proof: encode(c.Proof), Preview: encode(c.Preview),
		State: c.Dialog.State, Answer: c.Dialog.Answer,
		Issuer: who.Issuer, Subject: who.Subject, Email: who.Email, Client: who.Client, Scopes: who.Scopes, Groups: who.Groups, Claims: []byte(who.Claims),
		Key: c.Key, After: c.After, RepeatOf: c.RepeatOf, Confirmation: c.Confirmation, TraceID: c.TraceID, Reference: c.Reference,
	}, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Command) UnmarshalJSON(text []byte) (err error) {
	var s storedCommand
	if json.Unmarshal(text, &s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil || s.Version < 1 || s.Version > commandVersion {
		return fmt.Errorf("the stored call is damaged, or of a version after %d", commandVersion)
	}
	decode := func(raw jsontext.Value) value.Object {
		if raw == nil {
			return nil
		}
		object, parseErr := parseStored(raw)
		err = errors.Join(err, parseErr)
		return object
	}
	*c = Command{
		Tool: s.Tool, Sent: decode(s.Sent), Dialog: tool.Dialog{State: s.State, Answer: s.Answer},
		Input: engine.Input{
			Caller:    tool.Caller{Issuer: s.Issuer, Subject: s.Subject, Email: s.Email, Client: s.Client, Scopes: s.Scopes, Groups: s.Groups, Claims: []byte(s.Claims)},
			Arguments: decode(s.Arguments), Proof: decode(s.Proof), Preview: decode(s.Preview),
		},
		Key: s.Key, After: s.After, RepeatOf: s.RepeatOf, Confirmation: s.Confirmation, TraceID: s.TraceID, Reference: s.Reference,
	}
	return err
}

// parseStored has the widest limits, since what is stored passed those of its day.
func parseStored(raw []byte) (value.Object, error) {
	v, err := value.Parse(raw, value.Limits{Nesting: math.MaxInt16, NumberLength: math.MaxInt32, Exponent: math.MaxInt16})
	object, _ := v.(value.Object)
	return object, err
}
