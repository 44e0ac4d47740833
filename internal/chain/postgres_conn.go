package chain

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern-mcp/postern/internal/pooler"
)

// postgresConnector sets up each new connection.
type postgresConnector struct{ driver.Connector }

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := opened.(*stdlib.Conn)
	switch shared, err := pooler.SetUp(ctx, conn.Conn().PgConn(), postgresSession); {
	case err != nil:
		return nil, errors.Join(err, conn.Close())
	case shared:
		return sharedConn{conn}, nil
	default:
		return conn, nil
	}
}

// sharedConn is behind a pooler, so it sends each statement's text with its values.
type sharedConn struct{ *stdlib.Conn }

func (c sharedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.QueryContext(ctx, query, unnamed(args))
}

func (c sharedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.Conn.ExecContext(ctx, query, unnamed(args))
}

// unnamed puts first an argument that the driver takes as an option.
func unnamed(args []driver.NamedValue) []driver.NamedValue {
	return slices.Concat([]driver.NamedValue{{Value: pgx.QueryExecModeCacheDescribe}}, args)
}
