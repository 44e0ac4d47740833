package config

import "github.com/postern-mcp/postern/internal/config/yamldoc"

// IDJAG is `login.id_jag`: enterprise-managed authorization.
type IDJAG struct{ MayOmitGroups, MayOmitEmail, MayOmitOthers bool }

func loadIDJAG(n *yamldoc.Node) *IDJAG {
	options, on := feature(n, "may_omit")
	if n == nil || !on {
		return nil
	}
	section := &IDJAG{}
	for _, item := range options.Get("may_omit").Items() {
		switch yamldoc.OneOf(item, "", "groups", "email", "others") {
		case "groups":
			section.MayOmitGroups = true
		case "email":
			section.MayOmitEmail = true
		case "others":
			section.MayOmitOthers = true
		}
	}
	return section
}
