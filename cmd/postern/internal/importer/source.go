// Package importer turns what another system offers into a catalog. A source
// says what is there and how to call it. This package chooses the names, makes
// arguments of the schemas, and prints the result.
package importer

import "github.com/postern-mcp/postern/internal/value"

// Source is an API or an MCP server. Its texts may be raw: they are made plain here.
type Source struct {
	// Name suggests the service's name.
	Name        string
	Description string
	// Noun is what it calls a candidate, such as "operation".
	Noun string
	// Address returns the service's keys: its type, and where it is.
	Address func(Variable) value.Object
	// Credential returns one login. It is asked for each side, and nil means none.
	Credential func(Variable) value.Object
	// Logins stands in for Credential, in a source that makes its own.
	Logins Logins
	// Defaults holds tool keys for each side. The author is asked whether the last of a write's `errors` has no effect.
	Defaults   map[string]value.Object
	Candidates []Candidate
	// Notes tell the author what was left out or guessed, of the source as a whole.
	Notes []string
}

// Login is a credential that only some candidates need.
type Login struct {
	// Name is its name in the source.
	Name string
	Keys func(Variable) value.Object
}

// Variable returns the setting {env: …} for a variable whose name ends in
// suffix, and starts with the service and, in a credential, its side. The author
// is told to set it.
type Variable func(suffix string) value.Value

// Candidate is something that may become a tool.
type Candidate struct {
	// ID is its name in the source, from which the tool's name is made.
	ID string
	// Origin says where it is in the source, such as "GET /pets", if ID does not.
	Origin  string
	Summary string
	// Tags are more words by which a filter finds it.
	Tags  []string
	Reads bool
	// LeftOut is why it cannot be imported, if it cannot.
	LeftOut string
	// Parts is the source's own definition, if it says more than a draft does. Pin is the one in the draft's step.
	Parts []Part
	Pin   string
	// Fill is called for a candidate that is picked. An error leaves it out, with that reason.
	Fill func(*Draft) error
}

// Part is a piece of a candidate's definition, which an update shows if it has changed.
type Part struct {
	Name  string
	Value value.Value
	// Shapes is the key of the draft that is made of it, if one is.
	Shapes string
	// Pinned says that the candidate's pin covers it.
	Pinned bool
}
