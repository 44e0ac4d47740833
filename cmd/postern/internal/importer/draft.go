package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	longestDoes = 1500
	nullAdvice  = "Leave it out unless you mean to set it to null."
	// Past these, a tool's optional parameters are left out.
	mostArguments = 100
	toolBytes     = 64 << 10
)

// Draft is a tool in the making.
type Draft struct {
	// Does is the source's own description. The candidate's summary stands in for an empty one.
	Does string
	// Keys follow the arguments: the step, `returns` and the like. Any of the
	// source's text in a value that the catalog expands must go through Literal.
	Keys value.Object
	// Login is set if the source's usual credential does not let the tool in.
	Login *Login
	// Grants are what the source's Logins must allow for the tool.
	Grants []string

	reads     bool
	arguments value.Object
	bytes     int
	reserved  []string
	notes     []string
	remarks   []string
}

// Param is one input of a candidate.
type Param struct {
	Name string
	// In says where it goes, such as "body". It starts the argument's name if Name is taken.
	In string
	// Schema is JSON Schema of any draft, or OpenAPI's dialect of it. Nil takes anything.
	Schema  value.Value
	Resolve Resolver
	// Description wins over the schema's.
	Description string
	Required    bool
	// SendsDefault has an optional parameter's default sent. Otherwise it is
	// only described, since a default in an update would overwrite a field.
	SendsDefault bool
	// SendsNull says that the step can pass on a null, which a path or a query cannot.
	SendsNull bool
}

// Argument is a declared argument.
type Argument struct {
	Name string
	// Schema is what the catalog enforces.
	Schema value.Object
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// IsSelectable reports whether an expression may name a field after a dot.
func IsSelectable(name string) bool {
	return identifier.MatchString(name) && !slices.Contains([]string{"in", "true", "false", "null"}, name)
}

// Expr is the expression that reads the argument.
func (a Argument) Expr() string {
	if IsSelectable(a.Name) {
		return "args." + a.Name
	}
	return "args.`" + a.Name + "`"
}

// Template is Expr inside ${…}.
func (a Argument) Template() value.String { return value.String("${" + a.Expr() + "}") }

// Add declares an argument for a parameter. Of two with one name, the first
// keeps it. Only an optional parameter is ever left out, with false and a note.
func (d *Draft) Add(p Param) (Argument, bool) {
	full := len(d.arguments) >= mostArguments || d.bytes >= toolBytes
	if full && !p.Required {
		d.Notef("%s is left out: the tool has too many arguments already", p.Name)
		return Argument{}, false
	}
	schema, changed := convert(p)
	for _, note := range changed.notes {
		d.Notef("%s: %s", p.Name, note)
	}
	for _, remark := range changed.remarks {
		d.Remark(remark)
	}
	if schema == nil {
		return Argument{}, false
	}
	if !d.reads && !p.Required && p.SendsNull && args.AsksForNull(schema) {
		// Some models send null for each argument that they have no value for.
		schema = schema.With("description", value.String(withSentence(value.Text(schema.Get("description")), nullAdvice)))
		d.Notef("a null is passed on where a schema has it, and may clear a value; take it out where a caller need not send it")
	}
	if !keepsSense.MatchString(p.Name) {
		schema = schema.With("description", value.String(withSentence(value.Text(schema.Get("description")), "The source calls it `"+Plain(p.Name, longestSummary)+"`.")))
	}
	a := Argument{Name: d.argumentName(p), Schema: schema}
	if a.Name != p.Name {
		d.Notef("%s is the argument %s", p.Name, a.Name)
	}
	d.arguments = append(d.arguments, value.Field{Name: a.Name, Value: declaration(p, schema)})
	d.bytes += len(value.JSON(schema))
	return a, true
}

// Notef tells the author of something that was left out, loosened or changed.
func (d *Draft) Notef(format string, a ...any) {
	if note := Plain(fmt.Sprintf(format, a...), longestNote); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// Remark is for a note that holds for many tools alike. The author gets it once, with the source's own.
func (d *Draft) Remark(note string) {
	if note = Plain(note, longestNote); !slices.Contains(d.remarks, note) {
		d.remarks = append(d.remarks, note)
	}
}

// declaration adds the catalog's own keys, and puts the description last.
func declaration(p Param, schema value.Object) value.Object {
	declared := append(value.Object{}, schema.Without("description")...)
	_, hasDefault := schema.Lookup("default")
	if !p.Required && !hasDefault {
		declared = declared.With("optional", value.Bool(true))
	}
	if !hasDefault && isSecret(p) {
		declared = declared.With("sensitive", value.Bool(true))
	}
	if description := schema.Get("description"); description != nil {
		declared = declared.With("description", description)
	}
	return declared
}

func isSecret(p Param) bool {
	schema, _ := p.Schema.(value.Object)
	return schema.Get("format") == value.String("password") || strings.EqualFold(p.Name, "password")
}
