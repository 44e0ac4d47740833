package live

import (
	"slices"

	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/value"
)

// samples gives a statement values of its arguments' types, by which PostgreSQL
// types its parameters. A bind's type is known only in a call, so it is left
// open at first, and then taken for a number.
func samples(s step) []sqldb.Query {
	request := s.Request.(*sqlspec.Request)
	var arguments, binds value.Object
	for _, argument := range s.tool.Written.Keys.Get("args").Entries() {
		schema, _ := argument.Value.Value().(value.Object)
		arguments = append(arguments, value.Field{Name: argument.Name, Value: sample(schema)})
	}
	for _, bind := range request.Binds {
		binds = append(binds, value.Field{Name: bind.Name, Value: value.Int(1)})
	}
	guesses := []sqldb.Query{{Statement: request.Statement, Values: arguments}}
	if binds != nil {
		guesses = append(guesses, sqldb.Query{Statement: request.Statement, Values: slices.Concat(arguments, binds)})
	}
	return guesses
}

// sample is nil, whose type is open, where the schema does not settle on one.
func sample(schema value.Object) value.Value {
	if choices, _ := schema.Get("enum").(value.List); len(choices) > 0 {
		return choices[0]
	}
	switch value.Text(schema.Get("type")) {
	case "integer", "number":
		return value.Int(1)
	case "boolean":
		return value.Bool(true)
	case "string":
		return value.String("")
	case "array":
		items, _ := schema.Get("items").(value.Object)
		return value.List{sample(items)}
	default:
		return nil
	}
}
