package sql

import (
	"context"
	"embed"
	"slices"
	"strings"

	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// queries has a file for each dialect. Each query opens with a comment, whose
// first word says which part of the schema its rows describe.
//
//go:embed *.sql
var queries embed.FS

// queryError is a failure once the login was accepted.
type queryError struct{ error }

func (e *queryError) Unwrap() error { return e.error }

func readSchema(ctx context.Context, d dialect, session *sqldb.Session) (*schema, error) {
	file, err := queries.ReadFile(string(d) + ".sql")
	if err != nil {
		return nil, err
	}
	r := reader{schema: &schema{dialect: d, named: map[string][]*object{}}, byID: map[string]*object{}}
	for _, text := range strings.Split("\n"+string(file), "\n-- ")[1:] {
		statement, err := sqltext.Parse(sqltext.Dialect(d), "-- "+text)
		if err != nil {
			return nil, err
		}
		found, err := session.Query(ctx, sqldb.Query{Statement: statement})
		if err != nil {
			return nil, &queryError{err}
		}
		part := strings.TrimSuffix(strings.Fields(text)[0], ":")
		for _, fields := range found.Rows {
			r.add(part, row(fields.(value.Object)))
		}
	}
	return r.schema, nil
}

// row gives the zero value for a column that a dialect's query lacks.
type row value.Object

func (r row) text(name string) string {
	v := value.Object(r).Get(name)
	if raw, ok := v.(value.Bytes); ok {
		return string(raw)
	}
	return value.Text(v)
}

func (r row) is(name string) bool { return r.text(name) == "true" || r.text(name) == "1" }

type reader struct {
	*schema
	byID map[string]*object
}

func (r reader) add(part string, row row) {
	switch o := r.byID[row.text("id")]; {
	case part == "database":
		r.name, r.comment = row.text("name"), row.text("comment")
	case part == "objects":
		o = &object{
			schema: row.text("schema"), name: row.text("name"), kind: row.text("kind"), comment: row.text("comment"), skipped: row.text("skipped"),
			rowSecurity: row.is("row_security"), signature: row.text("signature"), onlyReads: row.is("only_reads"), many: row.is("many"),
		}
		r.objects, r.byID[row.text("id")] = append(r.objects, o), o
		r.named[strings.ToLower(o.name)] = append(r.named[strings.ToLower(o.name)], o)
	case o == nil: // It is the server's own.
	case part == "columns":
		o.columns = append(o.columns, &column{
			name: row.text("name"), mode: row.text("mode"), comment: row.text("comment"), dataType: r.typeOf(row),
			fallback: row.text("fallback"), hidden: row.is("hidden"),
		})
	case part == "keys":
		o.addToKey(row)
	case part == "checks":
		o.addChoices(row.text("code"))
	case part == "code":
		o.code, o.asCaller = row.text("code"), row.is("as_caller")
	case part == "triggers" && r.byID[row.text("routine")] != nil:
		o.triggers = append(o.triggers, r.byID[row.text("routine")])
	case part == "sequences":
		o.sequences = append(o.sequences, row.text("name"))
	}
}

// addToKey takes each key's columns in their order, and one key after another.
func (o *object) addToKey(row row) {
	name, kind := row.text("name"), row.text("kind")
	if last := len(o.keys) - 1; last < 0 || o.keys[last].name != name || o.keys[last].kind != kind {
		o.keys = append(o.keys, &key{name: name, kind: kind})
	}
	k, c := o.keys[len(o.keys)-1], o.column(row.text("column"))
	if k.columns = append(k.columns, c); c != nil && kind == foreign {
		c.refers = "the key of a row of " + row.text("target")
		if other := row.text("target_column"); other != "" {
			c.refers = "the " + other + " of a row of " + row.text("target")
		}
	}
}

func (o *object) column(name string) *column {
	if at := slices.IndexFunc(o.columns, func(c *column) bool { return c.name == name }); at >= 0 && name != "" {
		return o.columns[at]
	}
	return nil
}
