package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// login is a credential that meets one of an operation's security requirements.
type login struct {
	importer.Login
	// in and parameter say where it is sent.
	in, parameter string
	// cookie is its name within a Cookie header.
	cookie string
	// isParameter is set if the document has it as a parameter, and not as a scheme.
	isParameter bool
	// rank orders the logins, the most fitting first.
	rank int
	// advice is what the author needs to know to give it.
	advice string
	// also names the schemes that the requirement asks for besides.
	also []string
}

func (l *login) is(in, name string) bool {
	return l != nil && l.in == in && strings.EqualFold(l.parameter, name)
}

func (l *login) notes() []string {
	var notes []string
	switch {
	case l == nil:
	case l.isParameter:
		notes = append(notes, strings.TrimSuffix(fmt.Sprintf("the parameter %s is taken for a credential, and is no argument: %s", l.Name, l.advice), ": "))
	case l.advice != "":
		notes = append(notes, fmt.Sprintf("the credential is the scheme %s: %s", l.Name, l.advice))
	}
	if l != nil && len(l.also) > 0 {
		notes = append(notes, fmt.Sprintf("the API wants %s as well as %s; add that to the service's `headers` or the tool's `query`", strings.Join(l.also, " and "), l.Name))
	}
	return notes
}

// readLogins returns the most fitting first.
func (o *operation) readLogins() []*login {
	requirements, own := o.keys.Lookup("security")
	if !own {
		requirements = o.doc.root.Get("security")
	}
	var logins []*login
	for _, requirement := range list(requirements)[:min(len(list(requirements)), mostParts)] {
		if l := o.doc.meeting(object(requirement)); l != nil {
			logins = append(logins, l)
		}
		for _, scheme := range object(requirement)[:min(len(object(requirement)), mostParts)] {
			if o.doc.login(scheme.Name) == nil {
				o.unknownSchemes = append(o.unknownSchemes, scheme.Name)
			}
		}
	}
	if l := o.parameterLogin(); l != nil && logins == nil {
		logins = append(logins, l)
	}
	slices.SortStableFunc(logins, byFit)
	return logins
}

func byFit(a, b *login) int {
	return cmp.Or(cmp.Compare(len(a.also), len(b.also)), cmp.Compare(a.rank, b.rank), cmp.Compare(a.Name, b.Name))
}

// meeting returns the login for a requirement, or nil if it names no scheme that is defined.
func (d *document) meeting(requirement value.Object) *login {
	var logins []*login
	for _, scheme := range requirement[:min(len(requirement), mostParts)] {
		if l := d.login(scheme.Name); l != nil {
			logins = append(logins, l)
		}
	}
	if logins == nil {
		return nil
	}
	slices.SortFunc(logins, byFit)
	for _, other := range logins[1:] {
		logins[0].also = append(logins[0].also, other.Name)
	}
	return logins[0]
}

// usualLogin is the one that lets in the most operations, or nil.
func usualLogin(operations []*operation) *login {
	var usual *login
	served := map[string]int{}
	for _, o := range operations {
		for _, l := range o.logins {
			served[l.Name]++
			if usual == nil || cmp.Or(cmp.Compare(served[usual.Name], served[l.Name]), byFit(l, usual)) < 0 {
				usual = l
			}
		}
	}
	return usual
}

// chooseLogin keeps to the usual one where it can. An operation that asks for none
// gets that too, since documents often say so of operations that need it.
func (r *request) chooseLogin(usual *login) {
	r.login = usual
	for _, name := range r.unknownSchemes {
		r.draft.Remark("the scheme " + name + " is left out: the document does not say how to present it")
	}
	if usual != nil && len(r.logins) == 0 {
		r.draft.Remark("an operation that asks for no login is sent the usual credential too")
	}
	if len(r.logins) > 1 {
		r.draft.Remark("the API has several ways to log in, and the draft uses one")
	}
	if len(r.logins) == 0 || slices.ContainsFunc(r.logins, func(l *login) bool { return l.Name == usual.Name }) {
		return
	}
	r.login = r.logins[0]
	r.draft.Login = &r.login.Login
	for _, note := range r.login.notes() {
		r.draft.Notef("%s", note)
	}
}
