package operation

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// identity is how a call is known under one secret. The fingerprints owe nothing
// to a token, and the first owes nothing to the catalog, so neither a refresh nor
// an edit hides a retry. All that could change with them is in the facts.
type identity struct {
	// Secret is the id of the secret that the digests were made with.
	Secret string `json:"secret,omitzero"`
	// Fingerprints cover the principal, the tool's name and the arguments: as sent, and with their defaults.
	Fingerprints []string `json:"fingerprints,omitempty"`
	// Partials cover only what the tool's `duplicates` compares, where that is less.
	Partials []string `json:"partials,omitempty"`
	// Customer is the call's `about` and the proof's values that the tool reads. Claims is what it reads of the caller.
	Customer Facts `json:"customer,omitempty"`
	Claims   Facts `json:"claims,omitempty"`
	// Proof is all the values of the proof. The result is shown only under the same.
	Proof Facts `json:"proof,omitempty"`
}

// Facts holds the digest of each of some named values. That of an absent value is empty. Once made, it is never changed.
type Facts map[string]string

// compare looks only at the names that both have, so an edit that reads one
// more or one less changes nothing. They are in doubt if just one lacks a value.
func (f Facts) compare(other Facts) (differ, inDoubt bool) {
	for name, digest := range f {
		if theirs, shared := other[name]; shared && theirs != digest {
			absent := digest == "" || theirs == ""
			differ, inDoubt = differ || !absent, inDoubt || absent
		}
	}
	return differ, inDoubt
}

// Agree reports whether each name that both have has the same value in both.
func (f Facts) Agree(other Facts) bool {
	differ, inDoubt := f.compare(other)
	return !differ && !inDoubt
}

// over adds the names that only the other has.
func (f Facts) over(other Facts) Facts {
	if len(other) == 0 {
		return f
	}
	both := Facts{}
	maps.Copy(both, other)
	maps.Copy(both, f)
	return both
}

func (f Facts) names() []string { return slices.Sorted(maps.Keys(f)) }

// DigestFacts digests each value under the current secret.
func DigestFacts(values value.Object, secret keyring.Ring) Facts {
	if len(values) == 0 {
		return nil
	}
	facts := make(Facts, len(values))
	for _, field := range values {
		if facts[field.Name] = ""; field.Value != nil {
			facts[field.Name] = secret.Digest("fact", field.Name, string(value.Canonical(field.Value)))
		}
	}
	return facts
}

var (
	// tokenClaims differ in every token.
	tokenClaims = []string{"exp", "iat", "nbf", "jti", "auth_time", "nonce", "sid", "session_state", "at_hash", "c_hash", "s_hash", "aio", "rh", "uti", "origin_jti", "event_id"}
	// signInClaims say how and for what a person signed in, and not who they are. A retry may follow a step-up.
	signInClaims = []string{"aud", "scope", "scp", "cnf", "acr", "amr", "ipaddr"}
)

// CallerFacts returns what the paths read of a caller, with a field for each claim.
// It leaves out the principal, the token's own claims, and any others that it is given.
func CallerFacts(read catalog.Uses, who tool.Caller, without ...string) value.Object {
	if !read.Touch("caller") {
		return nil
	}
	return valuesAt(read, "caller", expr.CallerValue(who), func(path expr.Path) bool {
		if len(path) > 2 && path[1] == "claims" {
			return !slices.Contains(tokenClaims, path[2]) && !slices.Contains(without, path[2])
		}
		return len(path) < 2 || (path[1] != "issuer" && path[1] != "subject")
	})
}

// singleValued drops the lists, such as groups, which differ from token to token.
func singleValued(claims value.Object) value.Object {
	return slices.DeleteFunc(claims, func(f value.Field) bool { _, isList := f.Value.(value.List); return isList })
}

// valuesAt names each value that the paths read of one variable. An object counts as its fields.
func valuesAt(read catalog.Uses, variable string, of value.Object, counts func(expr.Path) bool) (found value.Object) {
	var add func(expr.Path, value.Value)
	add = func(path expr.Path, v value.Value) {
		switch fields, isObject := v.(value.Object); {
		case counts != nil && !counts(path):
		case isObject:
			for _, field := range fields {
				add(append(slices.Clip(path), field.Name), field.Value)
			}
		default:
			found = found.With(path.String(), v)
		}
	}
	for _, path := range read {
		if path[0] == variable {
			v, _ := path.Optional(context.Background(), value.Object{{Name: variable, Value: of}})
			add(path, v)
		}
	}
	return found
}

// identities is one call's identity under each secret, the current one first.
type identities []identity

// identify returns how a call of the tool is known.
func identify(t *catalog.Tool, cmd Command, about value.Object, secrets keyring.Ring) identities {
	spellings := []value.Object{t.Args.OneSpelling(cmd.Arguments)}
	if cmd.Sent != nil {
		spellings = append(spellings, t.Args.OneSpelling(cmd.Sent), cmd.Sent)
	}
	var whole, partial []string
	for _, arguments := range slices.CompactFunc(spellings, func(a, b value.Object) bool { return value.Identical(a, b) }) {
		whole = append(whole, string(value.Canonical(arguments)))
		if compared := t.Duplicates.Args; compared != nil {
			arguments = slices.DeleteFunc(slices.Clone(arguments), func(f value.Field) bool { return !slices.Contains(compared, f.Name) })
		}
		if t.Duplicates.Args != nil || t.Duplicates.ByAll {
			partial = append(partial, string(value.Canonical(arguments)))
		}
	}
	whole, partial = distinct(whole), distinct(partial)
	principal, among := cmd.Caller.Principal(), cmd.Caller.Principal()
	if t.Duplicates.ByAll {
		among = ""
	}

	ids := factsOf(t.Plan.Facts, cmd.Caller, cmd.Proof, secrets).about(t, about, secrets)
	for i := range ids {
		for _, arguments := range whole {
			ids[i].Fingerprints = append(ids[i].Fingerprints, secrets[i:].Digest("call", principal, cmd.Tool, arguments))
		}
		for _, arguments := range partial {
			ids[i].Partials = append(ids[i].Partials, secrets[i:].Digest("part of a call", among, cmd.Tool, arguments))
		}
	}
	return ids
}

// factsOf returns identities that have no fingerprints yet.
func factsOf(read catalog.Uses, who tool.Caller, proof value.Object, secrets keyring.Ring) identities {
	claims, customer := singleValued(CallerFacts(read, who, signInClaims...)), valuesAt(read, "proof", proof, nil)
	ids := make(identities, len(secrets))
	for i := range secrets {
		secret := secrets[i:]
		ids[i] = identity{Secret: secret.ID(), Customer: DigestFacts(customer, secret), Claims: DigestFacts(claims, secret), Proof: DigestFacts(proof, secret)}
	}
	return ids
}

// about adds the call's `about` to its customer. An entry is named by its expression too,
// so that an edit of that compares nothing. One that a new token could change is left out.
func (ids identities) about(t *catalog.Tool, about value.Object, secrets keyring.Ring) identities {
	var facts value.Object
	for _, named := range t.About {
		if v := about.Get(named.Name); v != nil && !slices.ContainsFunc(named.Uses(), variesByToken) {
			facts = facts.With("about."+named.Name+"."+named.Digest, value.String(value.PlainText(v)))
		}
	}
	for i := 0; facts != nil && i < len(ids); i++ {
		ids[i].Customer = ids[i].Customer.over(DigestFacts(facts, secrets[i:]))
	}
	return ids
}

func variesByToken(p expr.Path) bool {
	return slices.ContainsFunc(slices.Concat(tokenClaims, signInClaims, []string{"groups"}), func(claim string) bool { return p.Touches("caller", "claims", claim) }) ||
		p.Touches("caller", "groups") || p.Touches("caller", "scopes")
}

// digests is all that the call's records are marked by.
func (id identity) digests() []string { return slices.Concat(id.Fingerprints, id.Partials) }

// forCustomer narrows digests to the call's customer. One bot may make the same
// call for thousands, and a look-up should not have to read them all.
func (id identity) forCustomer(digests []string) []string { return narrowed(digests, id.Customer) }

// forTenant narrows them to the caller's claims as well.
func (id identity) forTenant(digests []string) []string { return narrowed(digests, id.known()) }

// known is the facts that have a value.
func (id identity) known() Facts { return id.Customer.over(id.Claims).withValues() }

func (f Facts) withValues() Facts {
	for _, digest := range f {
		if digest == "" {
			f = maps.Clone(f)
			maps.DeleteFunc(f, func(_, digest string) bool { return digest == "" })
			break
		}
	}
	return f
}

// narrowsLike reports whether the two narrow their marks by the same names.
func (id identity) narrowsLike(other identity) bool {
	return slices.Equal(id.Customer.names(), other.Customer.names()) && slices.Equal(id.known().names(), other.known().names())
}

func narrowed(digests []string, by Facts) []string {
	if len(by) == 0 {
		return digests
	}
	facts := sha256.New()
	for _, name := range by.names() {
		facts.Write([]byte(name + "=" + by[name] + "\n"))
	}
	suffix, narrowed := ":"+hex.EncodeToString(facts.Sum(nil)[:12]), make([]string, len(digests))
	for i, digest := range digests {
		narrowed[i] = digest + suffix
	}
	return narrowed
}

// match is how an earlier call stands to this one.
type match int

const (
	// unrelated has other arguments, or is for another customer.
	unrelated match = iota
	// otherClaims differs only in the caller's claims: one service account, another tenant.
	otherClaims
	// alike may be this call, or is one that `duplicates` will not have beside it.
	alike
	same
)

func (id identity) match(earlier identity, byAll bool) match {
	whole, partial := overlap(id.Fingerprints, earlier.Fingerprints), overlap(id.Partials, earlier.Partials)
	otherCustomer, customerInDoubt := id.Customer.compare(earlier.Customer)
	otherTenant, tenantInDoubt := id.Claims.compare(earlier.Claims)
	switch {
	case (!whole && !partial) || otherCustomer:
		return unrelated
	case otherTenant && (!partial || !byAll):
		return otherClaims
	case !whole || otherTenant || tenantInDoubt || customerInDoubt:
		return alike
	default:
		return same
	}
}

// replaying is the identity under which a replay binds its key. It keeps the original's
// facts, so that the next retry under that key is told no more than this one was.
func (id identity) replaying(original identity, shown bool) identity {
	if !shown {
		id.Proof = nil
	}
	id.Customer, id.Claims, id.Proof = id.Customer.over(original.Customer), id.Claims.over(original.Claims), id.Proof.over(original.Proof)
	return id
}

// maySee takes an identity that has every claim, so one that it lacks is absent.
func (id identity) maySee(earlier identity) bool {
	for name, digest := range earlier.Claims {
		if id.Claims[name] != digest {
			return false
		}
	}
	proved := len(earlier.Proof) == 0 || overlap(id.Proof.names(), earlier.Proof.names())
	return id.Secret == earlier.Secret && proved && id.Proof.Agree(earlier.Proof)
}

func overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(s string) bool { return slices.Contains(others, s) })
}

func keyDigests(secrets keyring.Ring, who tool.Caller, key string) []string {
	if key == "" {
		return nil
	}
	return secrets.Digests("key", who.Principal(), key)
}
