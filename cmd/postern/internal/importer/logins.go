package importer

import "github.com/postern-mcp/postern/internal/value"

// Logins makes logins that can do what the imported tools need, and no more.
type Logins interface {
	// Credential returns the keys of a side's login.
	Credential(service, side string) value.Object
	// Make writes the files that those keys name. Grants has an entry for each side that has a tool.
	Make(service string, grants map[string][]string) (notes, commands []string, err error)
}

// MakeLogins has a source with Logins make them, and adds to the result what the author must know and run.
func (o *Offer) MakeLogins(r *Result) error {
	if o.source.Logins == nil {
		return nil
	}
	grants := map[string][]string{}
	for _, t := range r.Tools {
		grants[t.Side] = append(grants[t.Side], t.draft.Grants...)
	}
	notes, commands, err := o.source.Logins.Make(o.Service, grants)
	for _, note := range notes {
		r.Notes = append(r.Notes, Plain(note, longestDescription))
	}
	r.Commands = commands
	return err
}
