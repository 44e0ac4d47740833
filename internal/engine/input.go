package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Input is what is known of a call before its steps run.
type Input struct {
	Caller    tool.Caller
	Arguments value.Object
	// Proof and Preview are nil for a tool that has none.
	Proof, Preview value.Object
}

// Vars returns the input as the variables of expressions.
func (in Input) Vars() value.Object {
	return in.varsBesideCaller().With("caller", expr.CallerValue(in.Caller))
}

// varsBesideCaller spares the tools that do not read `caller` the parsing of its claims.
func (in Input) varsBesideCaller() value.Object {
	return value.Object{
		{Name: "args", Value: in.Arguments}, {Name: "steps", Value: value.Object{}},
		{Name: "proof", Value: in.Proof}, {Name: "preview", Value: in.Preview},
	}
}

// storedInput is an Input as it is kept, sealed, in the audit chain. It never has the caller's token.
type storedInput struct {
	Version   int             `json:"v"`
	Arguments json.RawMessage `json:"arguments"`
	Proof     json.RawMessage `json:"proof,omitzero"`
	Preview   json.RawMessage `json:"preview,omitzero"`
	Issuer    string          `json:"issuer"`
	Subject   string          `json:"subject"`
	Email     string          `json:"email,omitzero"`
	Client    string          `json:"client,omitzero"`
	Scopes    []string        `json:"scopes,omitempty"`
	Groups    []string        `json:"groups,omitempty"`
	Claims    json.RawMessage `json:"claims,omitzero"`
}

const storedVersion = 1

// MarshalJSON implements json.Marshaler.
func (in Input) MarshalJSON() ([]byte, error) {
	encode := func(object value.Object) json.RawMessage {
		if object == nil {
			return nil
		}
		return value.JSON(object)
	}
	c := in.Caller
	return json.Marshal(storedInput{
		Version: storedVersion, Arguments: value.JSON(in.Arguments), Proof: encode(in.Proof), Preview: encode(in.Preview),
		Issuer: c.Issuer, Subject: c.Subject, Email: c.Email, Client: c.Client, Scopes: c.Scopes, Groups: c.Groups, Claims: c.Claims,
	})
}

// UnmarshalJSON implements json.Unmarshaler.
func (in *Input) UnmarshalJSON(text []byte) (err error) {
	var s storedInput
	if json.Unmarshal(text, &s) != nil || s.Version != storedVersion {
		return fmt.Errorf("the stored call is not of version %d", storedVersion)
	}
	decode := func(raw json.RawMessage) value.Object {
		if raw == nil {
			return nil
		}
		// What is stored passed the limits of its day.
		v, parseErr := value.Parse(raw, value.Limits{Nesting: math.MaxInt16, NumberLength: math.MaxInt32, Exponent: math.MaxInt16})
		object, _ := v.(value.Object)
		err = errors.Join(err, parseErr)
		return object
	}
	*in = Input{
		Caller:    tool.Caller{Issuer: s.Issuer, Subject: s.Subject, Email: s.Email, Client: s.Client, Scopes: s.Scopes, Groups: s.Groups, Claims: s.Claims},
		Arguments: decode(s.Arguments), Proof: decode(s.Proof), Preview: decode(s.Preview),
	}
	return err
}
