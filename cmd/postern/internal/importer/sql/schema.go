package sql

import (
	"slices"
)

// schema is what any of the databases says of itself.
type schema struct {
	dialect
	name, comment string
	objects       []*object
	// named finds objects by their names in lower case, without the schema.
	named map[string][]*object
}

// The kinds of object.
const (
	table     = "table"
	view      = "view"
	function  = "function"
	procedure = "procedure"
)

// object is a table, a view or a routine.
type object struct {
	schema, name, kind, comment string
	// skipped names the sort of object that it is, if no tool is drafted for that sort.
	skipped string
	// columns are also a routine's parameters and results.
	columns []*column
	keys    []*key

	rowSecurity bool
	triggers    []*object
	// sequences are those that fill its columns, as SQL.
	sequences []string

	// signature is a routine's types in brackets, where routines can share a name.
	signature       string
	onlyReads, many bool
	// code is what runs when it is used. If asCaller is set, the tables there are checked against the user's login.
	code     string
	asCaller bool
}

func (o *object) isRoutine() bool { return o.kind == function || o.kind == procedure }

func (o *object) title() string {
	if o.schema == "" || o.schema == "public" {
		return o.name
	}
	return o.schema + "." + o.name
}

// The modes of a column. A table's are out.
const (
	in       = "in"
	out      = "out"
	inOut    = "inout"
	variadic = "variadic"
	// result is a function's own value.
	result = "result"
)

type column struct {
	name, mode, comment string
	dataType
	// fallback is a parameter's default, as SQL.
	fallback string
	// hidden is set if the importing login may not read it.
	hidden bool
	// refers says what it is a foreign key to.
	refers string
}

// The kinds of key.
const (
	primary = "primary"
	unique  = "unique"
	foreign = "foreign"
	// search is an index that does not serve `=`, such as one of full text.
	search = "search"
)

// key is an index or a foreign key.
type key struct {
	name, kind string
	// columns has nil for an expression.
	columns []*column
}

func (k *key) isUnique() bool { return k.kind == primary || k.kind == unique }

func (o *object) isKey(c *column) bool {
	return slices.ContainsFunc(o.keys, func(k *key) bool { return slices.Contains(k.columns, c) })
}
