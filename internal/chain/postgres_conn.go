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
type postgresConnector struct {
	driver.Connector
	// store, if set, gives the store's URL as it is now.
	store func() (string, error)
}

func newPostgresConnector(config *pgx.ConnConfig) *postgresConnector {
	c := &postgresConnector{}
	c.Connector = stdlib.GetConnector(*config, stdlib.OptionBeforeConnect(c.renewLogin))
	return c
}

// FollowLogin takes each new connection's user and password from store, so that
// they can be rotated. The chain stays where it is. Call it before first use.
func (c *Chain) FollowLogin(store func() (string, error)) {
	if connector, ok := c.store.connector.(*postgresConnector); ok {
		connector.store = store
	}
}

// renewLogin leaves the first login while the URL cannot be read.
func (c *postgresConnector) renewLogin(_ context.Context, config *pgx.ConnConfig) error {
	if c.store == nil {
		return nil
	}
	if address, err := c.store(); err == nil && !hasStrayAt(address) {
		if current, err := pgx.ParseConfig(address); err == nil {
			config.User, config.Password = current.User, current.Password
		}
	}
	return nil
}

func (c *postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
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
