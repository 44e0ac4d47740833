package importer

import (
	"slices"

	"github.com/postern-mcp/postern/internal/value"
)

// logins names each side's usual credential.
var logins = map[string]string{Read: "reader", Write: "writer"}

// scheme tells the tool's own login from the usual one, for which it is empty.
func (t Tool) scheme() string {
	if t.draft.Login == nil {
		return ""
	}
	return "_" + stem(toolKey("", t.draft.Login.Name), longestSummary)
}

func (t Tool) credential() string { return logins[t.Side] + t.scheme() }

// printCredentials declares only those that a tool uses, since each is a secret to set.
func (o *Offer) printCredentials(p *page, sides []string, tools []Tool, variable func(side string) Variable) {
	var declared []string
	p.line(2, "credentials:")
	for _, side := range sides {
		for _, t := range tools {
			if t.Side != side || slices.Contains(declared, t.credential()) {
				continue
			}
			login := value.Object{{Name: "none", Value: value.Bool(true)}}
			if t.draft.Login != nil {
				login = t.draft.Login.Keys(variable(side + t.scheme()))
			} else if o.source.Logins != nil {
				login = o.source.Logins.Credential(o.Service, side)
			} else if o.source.Credential != nil {
				login = o.source.Credential(variable(side))
			}
			if side == Read && declared == nil && !hasAny(login, "none") {
				p.comment(3, "Give the reader a login that cannot change anything.")
			}
			declared = append(declared, t.credential())
			p.entry(3, t.credential()+":", login)
		}
	}
	o.printDefaults(p, sides, declared)
}
