package sql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// family is a group of types that a tool treats alike.
type family int

const (
	other family = iota
	text
	integer
	number
	boolean
	date
	instant
	uuid
	document
	binary
	// bulky is data for machines, such as a shape or an embedding.
	bulky
	// untyped is a SQLite column that declares nothing known.
	untyped
	// pseudo is a PostgreSQL type that no value has, such as anyelement or record.
	pseudo
	void
)

// families holds PostgreSQL's and MySQL's names, of which only bit means two things.
var families = func() map[string]family {
	all := map[string]family{}
	for f, names := range map[family]string{
		text:     "text varchar bpchar char name citext tinytext mediumtext longtext enum",
		integer:  "int2 int4 int8 tinyint smallint mediumint int bigint year",
		number:   "numeric decimal float4 float8 float double",
		boolean:  "bool",
		date:     "date",
		instant:  "timestamp timestamptz datetime",
		uuid:     "uuid",
		document: "json jsonb",
		binary:   "bytea binary varbinary tinyblob blob mediumblob longblob",
		bulky:    "tsvector vector halfvec sparsevec geometry geography point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection",
		pseudo:   "pseudo",
		void:     "void",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = f
		}
	}
	return all
}()

// affinities are words in a SQLite column's declaration. The first to be found decides.
var affinities = []struct {
	words *regexp.Regexp
	family
}{
	{regexp.MustCompile(`INT`), integer}, {regexp.MustCompile(`CHAR|CLOB|TEXT|UUID`), text}, {regexp.MustCompile(`BLOB`), binary},
	{regexp.MustCompile(`BOOL`), boolean}, {regexp.MustCompile(`DATETIME|TIMESTAMP`), instant}, {regexp.MustCompile(`DATE`), date},
	{regexp.MustCompile(`JSON`), document}, {regexp.MustCompile(`REAL|FLOAT|DOUBLE|NUMERIC|DECIMAL`), number},
}

type dataType struct {
	family
	isArray bool
	// declared is the type as SQL, and typeSchema its schema, unless that is the server's own.
	declared, typeSchema string
	// comparedAs is the enum under a domain, which has no `=` of its own.
	comparedAs string
	// size is the most characters or bytes, or below one if there is no limit.
	size    int
	choices []string
	// garbled is set for an enum whose labels the server did not give whole.
	garbled bool
}

func (d dialect) typeOf(r row) dataType {
	t := dataType{
		family: families[r.text("base")], isArray: r.is("is_array"),
		declared: r.text("declared"), typeSchema: r.text("schema"), comparedAs: r.text("compared_as"),
	}
	t.size, _ = strconv.Atoi(r.text("size"))
	labels, _ := value.Object(r).Get("labels").(value.List)
	for _, label := range labels {
		t.choices = append(t.choices, value.Text(label))
	}
	switch {
	case d == sqlite:
		t.family = affinityOf(t.declared)
	case d == mysql && strings.HasPrefix(t.declared, "tinyint(1)"):
		t.family = boolean
	case d == mysql && r.text("base") == "bit":
		t.family = integer
	case d == mysql && r.text("base") == "enum":
		// The server writes a ? for each character that takes four bytes.
		if t.garbled = strings.Contains(t.declared, "?"); !t.garbled {
			t.choices = labelsIn(t.declared)
		}
	}
	return t
}

func affinityOf(declared string) family {
	for _, a := range affinities {
		if a.words.MatchString(strings.ToUpper(declared)) {
			return a.family
		}
	}
	return untyped
}

var unescape = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")

// labelsIn reads MySQL's enum('a','b').
func labelsIn(declared string) (labels []string) {
	for _, t := range mysql.tokens(declared) {
		if t.isString {
			labels = append(labels, unescape.Replace(t.text))
		}
	}
	return labels
}

// addChoices reads each CHECK (a IN ('b', 'c')) of a table's definition, which is how SQLite spells an enum.
func (o *object) addChoices(definition string) {
	all := sqlite.tokens(definition)
	for i := range all {
		if !all.at(i).is("CHECK") || !all.at(i+1).is("(") || !all.at(i+3).is("IN") {
			continue
		}
		var choices []string
		next := i + 4
		for ; all.at(next).is("(", ",") && all.at(next+1).isString; next += 2 {
			choices = append(choices, all[next+1].text)
		}
		at := slices.IndexFunc(o.columns, func(c *column) bool { return strings.EqualFold(c.name, all[i+2].text) })
		if at >= 0 && all.at(next).is(")") && all.at(next+1).is(")") {
			o.columns[at].choices = choices
		}
	}
}

// hasOrder holds for the types that every database can sort.
func (t dataType) hasOrder() bool {
	return !t.isArray && slices.Contains([]family{text, integer, number, boolean, date, instant, uuid, untyped}, t.family)
}

// jsonSchema describes the values that the type takes.
func (t dataType) jsonSchema() value.Object {
	of := func(types ...string) value.Object { return value.Object{{Name: "type", Value: value.Strings(types)}} }
	switch {
	case t.isArray:
		t.isArray = false
		return of("array").With("items", t.jsonSchema())
	case t.choices != nil:
		return of("string").With("enum", value.Strings(t.choices))
	case t.family == text && t.size > 0:
		return of("string").With("maxLength", value.Int(t.size))
	}
	switch t.family {
	case integer:
		return of("integer")
	case number:
		return of("number")
	case boolean:
		return of("boolean")
	case date:
		return of("string").With("format", value.String("date"))
	case instant:
		return of("string").With("format", value.String("date-time"))
	case uuid:
		return of("string").With("format", value.String("uuid"))
	case document:
		return of("object", "array")
	case binary:
		return of("string").With("pattern", value.String(`^\\x([0-9a-fA-F]{2})*$`))
	case untyped:
		return of("string", "number")
	default:
		return of("string")
	}
}
