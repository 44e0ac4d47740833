package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/go-sql-driver/mysql"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// driverConn is what this package uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Validator
}

// wire is a bare connection, which runs Postern's own statements.
type wire struct {
	driverConn
	// config is the connection's own copy.
	config *mysql.Config
}

func connect(ctx context.Context, config *mysql.Config) (w wire, err error) {
	config = config.Clone()
	if err := config.Apply(mysql.BeforeConnect(func(_ context.Context, own *mysql.Config) error {
		w.config = own
		return nil
	})); err != nil {
		return w, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return w, err
	}
	opened, err := connector.Connect(ctx)
	if err != nil {
		return w, err
	}
	var ok bool
	if w.driverConn, ok = opened.(driverConn); !ok {
		return w, errors.Join(errors.New("this version of the MySQL driver lacks a method"), opened.Close())
	}
	return w, nil
}

func (w wire) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := w.ExecContext(ctx, statement, nil); err != nil {
			return refusalOf(err)
		}
	}
	return nil
}

// texts returns a statement's rows, with each cell as text and NULL as "".
func (w wire) texts(ctx context.Context, statement string) ([][]string, error) {
	rows, err := w.QueryContext(ctx, statement, nil)
	if err != nil {
		return nil, refusalOf(err)
	}
	defer rows.Close()
	var all [][]string
	for cells := make([]driver.Value, len(rows.Columns())); ; {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, refusalOf(err)
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = value.Text(decode(cell, "TEXT", value.Limits{}))
		}
		all = append(all, row)
	}
}

// row is texts for a statement that yields one row.
func (w wire) row(ctx context.Context, statement string) ([]string, error) {
	rows, err := w.texts(ctx, statement)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, errors.New("the server did not answer with one row")
	}
	return rows[0], nil
}

// types names the columns' types. The driver tells a TINYINT(1) from other
// integers only under an option that would also turn a stored 2 into true, so
// the option is on for no longer than this.
func (w wire) types(rows driver.Rows) []string {
	_ = w.config.Apply(mysql.TinyInt1IsBool(true))
	defer func() { _ = w.config.Apply(mysql.TinyInt1IsBool(false)) }()
	return sql.DeclaredTypes(rows)
}
