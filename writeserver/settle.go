package writeserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// settle tries each way to learn how an unknown write ended. A look-up comes
// before a resend, since it changes nothing.
func (s *Server) settle(ctx context.Context, u operation.Unsettled) operation.Settlement {
	if u.Receipt != "" {
		return operation.Settlement{Outcome: s.effects.ByReceipt(ctx, u.Receipt, u.ID), How: "by its receipt"}
	}
	found := operation.Settlement{Outcome: operation.Outcome{Status: operation.Unknown}}
	t := s.tools[u.Tool]
	if t == nil || u.Resumption == nil {
		return found
	}
	caller, arguments, err := s.resume(u.Resumption)
	if err != nil {
		found.Err = err
		return found
	}
	if t.Settle != nil {
		found = operation.Settlement{Outcome: s.effects.ByLookUp(ctx, t, caller, arguments, u.ID), How: "by the tool's settle look-up", Inferred: true}
	}
	if found.Status == operation.Unknown && t.Resendable() && t.Digest == u.ToolDigest {
		resent := s.resend(ctx, t, u, caller, arguments)
		resent.Err = cmp.Or(resent.Err, found.Err)
		found = operation.Settlement{Outcome: resent, How: "by sending it again under the same key"}
	}
	found.Sensitive = t.Args.Sensitive(arguments)
	return found
}

// resend sends the same bytes only while the API still remembers their key. A
// tenth of that time is left for clocks that disagree.
func (s *Server) resend(ctx context.Context, t *catalog.Tool, u operation.Unsettled, caller tool.Caller, arguments value.Object) operation.Outcome {
	keptFor := t.Effect.Service.Idempotency.KeptFor
	ctx, cancel := context.WithDeadline(ctx, u.Began.Add(keptFor-keptFor/10))
	defer cancel()
	return u.Resend(ctx, t.Timeout, func(ctx context.Context, id string) operation.Outcome {
		return s.effects.Run(ctx, t, tool.Call{Tool: t.Name, Caller: caller}, arguments, id)
	})
}

// resumption is what recovery needs to run a call's steps again. The intent holds it sealed.
type resumption struct {
	Version   int             `json:"v"`
	Arguments json.RawMessage `json:"arguments"`
	Issuer    string          `json:"issuer"`
	Subject   string          `json:"subject"`
	Email     string          `json:"email,omitzero"`
	Client    string          `json:"client,omitzero"`
	Scopes    []string        `json:"scopes,omitempty"`
	Groups    []string        `json:"groups,omitempty"`
	Claims    json.RawMessage `json:"claims,omitzero"`
}

const resumptionVersion = 1

func resumptionOf(t *catalog.Tool, c tool.Caller, arguments value.Object) ([]byte, error) {
	if t.Settle == nil && !t.Resendable() {
		return nil, nil
	}
	r := resumption{
		Version: resumptionVersion, Arguments: value.JSON(arguments),
		Issuer: c.Issuer, Subject: c.Subject, Email: c.Email, Client: c.Client, Scopes: c.Scopes, Groups: c.Groups,
	}
	if t.Uses.Touch("caller", "claims") || (t.Settle != nil && t.Settle.LookUp.Uses.Touch("caller", "claims")) {
		r.Claims = c.Claims
	}
	return json.Marshal(r)
}

func (s *Server) resume(stored []byte) (tool.Caller, value.Object, error) {
	var r resumption
	if err := json.Unmarshal(stored, &r); err != nil || r.Version != resumptionVersion {
		return tool.Caller{}, nil, fmt.Errorf("the intent's sealed part is not of version %d", resumptionVersion)
	}
	parsed, err := value.Parse(r.Arguments, s.catalog.Limits)
	arguments, _ := parsed.(value.Object)
	return tool.Caller{
		Issuer: r.Issuer, Subject: r.Subject, Email: r.Email, Client: r.Client, Scopes: r.Scopes, Groups: r.Groups, Claims: r.Claims,
	}, arguments, err
}
