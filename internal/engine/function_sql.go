package engine

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/gofunc"
	"github.com/postern-mcp/postern/internal/value"
)

type functionDB struct{ *functionCall }

// Query implements tool.DB.
func (db functionDB) Query(into any, statement string, params map[string]any) error {
	reply, err := db.execute(statement, params)
	if err != nil {
		return err
	}
	rows, _ := reply.Get("rows").(value.List)
	switch target := reflect.TypeOf(into); {
	case target == nil || target.Kind() != reflect.Pointer:
		return fmt.Errorf("rows cannot be stored in a %T; pass a pointer", into)
	case target.Elem().Kind() == reflect.Slice:
		err = gofunc.Decode(rows, into)
	case len(rows) == 0:
		return NothingMatches()
	case len(rows) > 1:
		err = fmt.Errorf("there are %d, and it holds one", len(rows))
	default:
		err = gofunc.Decode(rows[0], into)
	}
	if err != nil {
		return fmt.Errorf("storing rows in a %T: %w", into, err)
	}
	return nil
}

// Exec implements tool.DB.
func (db functionDB) Exec(statement string, params map[string]any) (int64, error) {
	reply, err := db.execute(statement, params)
	count, _ := reply.Get("changed").(value.Number)
	changed, _ := count.Int64()
	return changed, err
}

func (db functionDB) execute(text string, params map[string]any) (value.Object, error) {
	request, fault := db.prepare(text, params)
	reply, err := db.send(request, db.step.Effect, fault)
	if err != nil {
		return nil, err
	}
	return reply.Fields, nil
}

func (db functionDB) prepare(text string, params map[string]any) (*sqlspec.Request, error) {
	statement, err := sqltext.Parse(sqltext.Dialect(db.step.Credential.Service.Type), text)
	if err != nil {
		return nil, err
	}
	if statement.Changes() && !db.mayChange() {
		return nil, errors.New("this statement changes the database, which only a write tool's effect may do")
	}
	statement.SetOrigins(func(name string) sqltext.Origin {
		origin := sqltext.Origin{Own: !db.hasArguments}
		switch params[name].(type) {
		case time.Time, *time.Time, []time.Time:
			origin.Instant = true
		}
		return origin
	})
	binds, err := bindsOf(statement, params)
	return &sqlspec.Request{Statement: statement, Binds: binds}, err
}

func bindsOf(statement *sqltext.Statement, params map[string]any) (expr.Map, error) {
	var binds expr.Map
	for _, parameter := range statement.Parameters() {
		given, found := params[parameter.Name]
		if !found {
			return nil, fmt.Errorf("params has no value for :%s; for NULL, give nil", parameter.Name)
		}
		v, err := gofunc.Encode(given)
		if err != nil {
			return nil, fmt.Errorf("the parameter :%s: %w", parameter.Name, err)
		}
		if binary, isBinary := given.([]byte); isBinary && binary != nil {
			v = value.Bytes(binary)
		}
		binds = append(binds, expr.Branch{Name: parameter.Name, Tree: expr.Constant{Value: v}})
	}
	return binds, nil
}
