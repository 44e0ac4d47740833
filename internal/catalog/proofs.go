package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Proves is what a checking tool vouches for.
type Proves struct {
	Name   string
	Values expr.Map
	For    time.Duration
}

// Prerequisite is a name that tools prove, and that others require.
type Prerequisite struct {
	Name string
	// Provers names the tools that prove it.
	Provers []string
	// ByRead and ByWrite say which servers' proofs of it are good.
	ByRead, ByWrite bool
	// Values names what a proof of it carries, in order.
	Values []string

	declared *yamldoc.Node
}

// noteProver runs before any tool loads, since a tool may require what a later one proves.
func (l *loader) noteProver(service *Service, readOnly bool, entry yamldoc.Entry, n *yamldoc.Node) {
	proves := n.Get("proves")
	name := proves.Get("name").Text()
	if name == "" {
		return
	}
	var values []string
	for _, proved := range proves.Get("values").Entries() {
		values = append(values, proved.Name)
	}
	slices.Sort(values)
	p := l.prerequisites[name]
	if p == nil {
		p = &Prerequisite{Name: name, Values: values, declared: proves}
		l.prerequisites[name] = p
	}
	if !slices.Equal(values, p.Values) {
		proves.Errorf("%s is proved with other values at %s; give both the same: %s", name, p.declared.Place(), strings.Join(p.Values, ", "))
	}
	p.Provers = append(p.Provers, cmp.Or(n.Get("name").Text(), service.Name+"_"+entry.Name))
	p.ByRead, p.ByWrite = p.ByRead || readOnly, p.ByWrite || !readOnly
}

// loadRequires returns the scope with `proof`, if the tool requires one.
func (l *loader) loadRequires(t *Tool, n *yamldoc.Node, scope *expr.Scope) *expr.Scope {
	if name := n.Text(); n == nil || name == "none" {
		return scope
	}
	switch t.Requires = l.prerequisites[n.Text()]; {
	case t.Requires == nil:
		if n.Text() != "" {
			n.Errorf("no tool proves `%s`; %s", n.Text(), yamldoc.Instead(n.Text(), slices.Sorted(maps.Keys(l.prerequisites))))
		}
		return scope.With("proof", expr.Any)
	case t.ReadOnly && !t.Requires.ByRead:
		n.Errorf("only a write tool proves `%s`, and the read server cannot check its proofs; let a read tool prove it too", n.Text())
	case slices.Equal(t.Requires.Provers, []string{t.Name}):
		n.Errorf("only this tool proves `%s`, so nobody could call it; give it `requires: none`", n.Text())
	}
	values := expr.Fields{}
	for _, name := range t.Requires.Values {
		values[name] = expr.Any
	}
	return scope.With("proof", expr.Record(values))
}

func (l *loader) loadProves(t *Tool, n *yamldoc.Node, scope *expr.Scope) *Proves {
	if n == nil {
		return nil
	}
	n = n.Only("name", "values", "for")
	name := n.Need("name", "name what is proved, such as identity")
	switch {
	case name.Text() == "none":
		name.Errorf("`none` is what lifts a requirement; choose another name")
	case t.Returns.Kind == Raw:
		n.Errorf("a raw result has no place for a proof; choose another `returns.kind`")
	case t.ReadOnly && l.catalog.Auth != nil && !l.catalog.Auth.ProofKey.IsSet():
		n.Errorf("a read tool signs its proof with `auth.proof_key`, which is not set; add it, as {file: keys/proof_key}")
	}
	return &Proves{
		Name:   name.Text(),
		Values: spec.Expressions(n.Get("values"), scope),
		For:    n.Get("for").Duration(15*time.Minute, time.Second, 24*time.Hour),
	}
}

var usesProof = regexp.MustCompile(`(^|[^\w."'])proof\s*[.\[]|\$\{\s*proof\s*}|^proof$`)

// withoutProof is a service's defaults for a tool that says `requires: none`.
func withoutProof(defaults *yamldoc.Node) *yamldoc.Node {
	for _, key := range []string{"bind", "about"} {
		if named := defaults.Entry(key); named.Key != nil {
			named.Value = named.Value.Without(func(e yamldoc.Entry) bool { return usesProof.MatchString(e.Value.RawText()) })
			defaults = defaults.With(named)
		}
	}
	if locks := defaults.Entry("locks"); locks.Value.IsList() {
		locks.Value = locks.Value.WithItems(slices.DeleteFunc(slices.Clone(locks.Value.Items()), func(lock *yamldoc.Node) bool {
			return usesProof.MatchString(lock.RawText())
		}))
		defaults = defaults.With(locks)
	}
	return defaults
}

// CarriedBy reports whether a proof has every value. One from before a change of the catalog may not.
func (p *Prerequisite) CarriedBy(values value.Object) bool {
	return !slices.ContainsFunc(p.Values, func(name string) bool { return values.Get(name) == nil })
}
