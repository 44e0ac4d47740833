package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Format1BudgetMark is on a format 1 intent, and on each record that gives its charge back or takes it again.
const Format1BudgetMark = "budget:"

// format1Proof names, among the facts, the one digest that format 1 made of a whole proof.
const format1Proof = "(all)"

// format1Operation is what an operation of format 1 has that later ones lack.
type format1Operation struct {
	Charges map[string]value.Number `json:"charges,omitempty"`
	// Adopted is set once it is marked by its argument digests.
	Adopted bool `json:"adopted,omitzero"`
	// sealed was in the state, and is now a part.
	sealed []byte
}

// format1State reads a state of version 1 as one of today's.
func format1State(record chain.Record) (state, error) {
	var old struct {
		Version     int                     `json:"v"`
		Secret      string                  `json:"secret"`
		Fingerprint string                  `json:"fingerprint"`
		Likeness    string                  `json:"likeness"`
		RepeatOf    string                  `json:"repeat_of"`
		Locks       []string                `json:"locks"`
		Scope       string                  `json:"scope"`
		Began       time.Time               `json:"began"`
		Deadline    time.Time               `json:"deadline"`
		Resends     int                     `json:"resends"`
		KeepSeconds int64                   `json:"keep_seconds"`
		Receipt     string                  `json:"receipt"`
		Sealed      []byte                  `json:"sealed"`
		Proof       string                  `json:"proof"`
		Charges     map[string]value.Number `json:"charges"`
		Operator    *chain.Caller           `json:"operator"`
		Secrets     map[string]int64        `json:"secrets"`
	}
	if err := json.Unmarshal(record.State, &old); err != nil || old.Version != 1 {
		return state{}, errors.New("not a state of version 1")
	}
	s := state{
		Version: stateVersion, identity: identity{Secret: old.Secret}, RepeatOf: old.RepeatOf, Locks: old.Locks, Scope: old.Scope,
		Began: old.Began, Deadline: old.Deadline, KeepSeconds: old.KeepSeconds, Receipt: old.Receipt, Resends: old.Resends,
		Operator: old.Operator, Format1: &format1Operation{Charges: old.Charges, sealed: old.Sealed},
	}
	if old.Fingerprint != "" {
		s.Fingerprints = []string{old.Fingerprint}
	}
	if old.Likeness != "" {
		s.Partials = []string{old.Likeness}
	}
	if old.Proof != "" {
		s.Proof = Facts{format1Proof: old.Proof}
	}
	s.Secrets = old.Secrets
	for _, until := range old.Secrets {
		s.Format1Until = max(s.Format1Until, until)
	}
	return s, nil
}

// Format1Spend returns what a record with Format1BudgetMark added to the account, or gave back.
func Format1Spend(record chain.Record, account string) (Spend, error) {
	o, err := fromRecord(record)
	if err != nil || o.state.Format1 == nil {
		return Spend{}, UnreadableError{record.Seq}
	}
	spend := Spend{Amount: o.state.Format1.Charges[account], At: o.state.Began}
	if o.Status().hadNoEffect() {
		spend.Amount = Negative(spend.Amount)
	}
	return spend, nil
}

// Format1Meaning is what format 1 took a fingerprint of: the arguments less their
// defaults, and all that the tool read of its caller and its proof, in a message too.
func Format1Meaning(t *catalog.Tool, cmd Command) value.Object {
	return format1Meaning(t.Args.WithoutDefaults(cmd.Arguments), format1Reads(t), cmd)
}

func format1Reads(t *catalog.Tool) (reads catalog.Uses) {
	uses := t.Uses
	if t.Preview != nil {
		uses = slices.Concat(uses, t.Preview.Uses)
	}
	for _, path := range uses {
		known := slices.ContainsFunc(reads, func(other expr.Path) bool { return slices.Equal(other, path) })
		if !known && (path[0] == "caller" || path[0] == "proof") {
			reads = append(reads, path)
		}
	}
	return reads
}

func format1Meaning(arguments value.Object, reads catalog.Uses, cmd Command) value.Object {
	meaning := value.Object{{Name: "args", Value: arguments}, {Name: "caller", Value: Format1CallerFacts(reads, cmd.Caller)}}
	if proved := format1Facts(reads, "proof", cmd.Proof); len(proved) > 0 {
		meaning = meaning.With("proof", proved)
	}
	return meaning
}

// Format1CallerFacts is CallerFacts as format 1 had them.
func Format1CallerFacts(reads catalog.Uses, who tool.Caller) value.Object {
	if !reads.Touch("caller") {
		return value.Object{}
	}
	caller := expr.CallerValue(who)
	claims, _ := caller.Get("claims").(value.Object)
	claims = claims.Without("exp", "iat", "nbf", "jti", "auth_time", "nonce", "sid", "session_state", "at_hash", "aio", "rh", "uti")
	return format1Facts(reads, "caller", caller.Without("issuer", "subject").With("claims", claims))
}

func format1Facts(reads catalog.Uses, variable string, of value.Object) value.Object {
	facts, vars := value.Object{}, value.Object{{Name: variable, Value: of}}
	for _, path := range reads {
		if fact, _ := path.Optional(context.Background(), vars); fact != nil && path[0] == variable {
			facts = facts.With(path.String(), fact)
		}
	}
	return facts
}

// identifyInFormat1 returns the fingerprints that the call may have had in format 1.
// The catalog may have been edited since, so it also tries those with the arguments
// as sent, and with one or all of the tool's reads left out.
func (a *Attempt) identifyInFormat1() identities {
	t, cmd, reads := a.Tool, a.Command, format1Reads(a.Tool)
	readings := []catalog.Uses{reads, nil}
	for i := range reads {
		readings = append(readings, slices.Delete(slices.Clone(reads), i, i+1))
	}
	sent := slices.DeleteFunc(slices.Clone(cmd.Arguments), func(f value.Field) bool { _, was := cmd.Sent.Lookup(f.Name); return !was })
	spellings := []value.Object{t.Args.WithoutDefaults(cmd.Arguments)}
	if cmd.Sent != nil {
		spellings = append(spellings, sent)
	}
	var meanings []string
	for _, arguments := range spellings {
		for _, reading := range readings {
			meanings = append(meanings, string(value.Canonical(format1Meaning(arguments, reading, cmd))))
		}
	}
	meanings = distinct(meanings)

	principal, likeness := cmd.Caller.Principal(), format1Likeness(t, cmd)
	ids := format1Proofs(cmd.Proof, a.journal.secrets)
	for i := range ids {
		id, secret := &ids[i], a.journal.secrets[i:]
		for _, meaning := range meanings {
			id.Fingerprints = append(id.Fingerprints, secret.Digest("fingerprint", principal, t.Name, meaning))
		}
		masked := t.Args.MaskedInPlace(cmd.Arguments, func(v value.Value) string { return maskUnder(secret, v) })
		// These say nothing of claims. So where the tool reads one, the earlier call may be another tenant's.
		if byArguments := argumentDigests(secret, principal, t.Name, t, masked, id.Proof); len(a.ids[0].Claims) == 0 {
			id.Fingerprints = append(id.Fingerprints, byArguments...)
		} else {
			id.Partials = byArguments
		}
		if likeness != nil {
			id.Partials = append(id.Partials, secret.Digest("likeness", t.Name, string(value.Canonical(likeness))))
		}
	}
	return ids
}

// format1Proofs returns identities that have only the digest of the proof.
func format1Proofs(proof value.Object, secrets keyring.Ring) identities {
	ids := make(identities, len(secrets))
	for i := range secrets {
		if ids[i].Secret = secrets[i:].ID(); proof != nil {
			ids[i].Proof = Facts{format1Proof: secrets[i:].Digest("proof", string(value.Canonical(proof)))}
		}
	}
	return ids
}

// format1Likeness is the part of the meaning that `duplicates` compared, or nil if that was all of it.
func format1Likeness(t *catalog.Tool, cmd Command) value.Object {
	d := t.Duplicates
	if d.Args == nil && !d.ByAll {
		return nil
	}
	meaning := Format1Meaning(t, cmd)
	if arguments, _ := meaning.Get("args").(value.Object); d.Args != nil {
		meaning = meaning.With("args", slices.DeleteFunc(arguments, func(f value.Field) bool { return !slices.Contains(d.Args, f.Name) }))
	}
	if d.ByAll {
		return meaning.Without("caller")
	}
	return meaning.With("principal", value.String(cmd.Caller.Principal()))
}

// argumentDigests know a call by its recorded arguments, with their defaults and,
// if the tool is not nil, without. A fingerprint of format 1 may also cover a list
// of groups, or a claim that the tool no longer reads, and then no retry would match it.
func argumentDigests(secret keyring.Ring, principal, toolName string, t *catalog.Tool, masked value.Object, proof Facts) (digests []string) {
	spellings := []value.Object{masked}
	if t != nil {
		spellings = append(spellings, t.Args.WithoutDefaults(masked))
	}
	for _, arguments := range slices.CompactFunc(spellings, func(a, b value.Object) bool { return len(a) == len(b) }) {
		digests = append(digests, secret.Digest("recorded arguments", principal, toolName, string(value.Canonical(arguments)), proof[format1Proof]))
	}
	return digests
}

// argumentDigestsOf needs the record's caller and arguments. It returns none under a secret that this replica lacks.
func (j *Journal) argumentDigestsOf(o *Operation, t *catalog.Tool) ([]string, error) {
	r, under := o.record, j.secrets.From(o.state.Secret)
	if under == nil {
		return nil, nil
	}
	arguments, err := parseStored(r.Arguments)
	if err != nil {
		return nil, UnreadableError{r.Seq}
	}
	principal := tool.Caller{Issuer: r.Caller.Issuer, Subject: r.Caller.Subject}.Principal()
	return argumentDigests(under, principal, r.Tool, t, arguments, o.state.Proof), nil
}

// knowByArguments lets a retry match the operation that its key is bound to, which may be nil.
func (j *Journal) knowByArguments(keyed *Operation) error {
	if keyed == nil || keyed.record.Version != 1 {
		return nil
	}
	// The defaults may have been edited since, so the arguments count only with those that they had.
	digests, err := j.argumentDigestsOf(keyed, nil)
	keyed.state.Fingerprints = append(keyed.state.Fingerprints, digests...)
	return err
}

// adopted carries an unknown operation into format 2, so that a retry without a key finds it by its arguments.
type adopted struct {
	ending
	digests []string
}

func (adopted) source() source                        { return byUpgrade }
func (adopted) allows(o *Operation, _ time.Time) bool { return o.unadopted() }

func (o *Operation) unadopted() bool {
	return o.Status().open() && o.state.Format1 != nil && !o.state.Format1.Adopted
}

// index puts the operation under its new digests, beside the others that are open there.
func (e adopted) index(ctx context.Context, view chain.View, o *Operation) error {
	recent, _, err := recentUnder(ctx, view, e.digests)
	o.state.Beside = idsOf(slices.DeleteFunc(recent, func(other *Operation) bool { return !other.Status().open() }))
	o.state.Format1 = &format1Operation{Charges: o.state.Format1.Charges, Adopted: true}
	o.state.Fingerprints = slices.Concat(o.state.Fingerprints, e.digests)
	o.state.Partials = slices.Concat(o.state.Partials, e.digests)
	o.record.Marks = append(o.record.Marks, Marked(callMark, e.digests)...)
	return err
}

// adopt returns the operation as it then stands. One that is running must stay in
// format 1, or its owner could not record the outcome, so only the watch has its digests.
func (j *Journal) adopt(ctx context.Context, o *Operation) (*Operation, error) {
	if !o.unadopted() {
		return o, nil
	}
	if err := j.chain.Load(ctx, &o.record, chain.CallerPart, chain.ArgumentsPart); err != nil {
		return o, err
	}
	digests, err := j.argumentDigestsOf(o, j.tool(o.record.Tool))
	if j.watch.holdUp(o.ID(), digests); digests == nil || o.Status() == Running {
		return o, err
	}
	standing, _, err := j.apply(ctx, o, adopted{ending{status: Unknown, code: tool.Code(o.record.Code), reason: o.record.Reason}, digests})
	if err != nil {
		return o, err
	}
	return standing, nil
}

// awaitAdoption holds up the first writes after an upgrade, until recovery has been over every open operation.
func (j *Journal) awaitAdoption(ctx context.Context, view chain.View) (waited bool, _ error) {
	newest, err := chain.Newest(ctx, view, secretsMark)
	if newest == nil {
		return false, err
	}
	// A call that was recorded in format 2 has waited before. The late outcome of an older one has not.
	if s, err := stateOf(*newest); s.Format1 == nil {
		return false, err
	}
	select {
	case <-j.watch.swept:
		return true, nil
	case <-ctx.Done():
		return false, fmt.Errorf("the chain's open operations are still being carried over from format 1: %w", cmp.Or(j.watch.lastProblem(), ctx.Err()))
	}
}
