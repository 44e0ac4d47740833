// Package mysql is a connection to MySQL or MariaDB.
package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// maxPrepared is low since a server has one quota for all of its clients.
const maxPrepared = 32

// conn is a connection to MySQL or MariaDB. A catalog's SQL reaches the
// server only as prepared statements, which hold one statement each.
type conn struct {
	wire     wire
	config   *mysql.Config
	limits   value.Limits
	meter    *meter
	prepared *simplelru.LRU[string, driver.Stmt]
	columns  sql.Columns
	// id is the connection's number at the server, and server tells that server
	// from others behind the same address.
	id, server string
	// proxied is set if the client was greeted with another number than id.
	proxied  bool
	mariaDB  bool
	readOnly bool
	// write is nil unless the latest transaction is one.
	write *write
}

// Dial implements sql.Dial.
func Dial(ctx context.Context, dsn string, options sql.Options) (sql.Conn, error) {
	config, err := configOf(dsn)
	if err != nil {
		return nil, err
	}
	m, metered := &meter{most: options.Limits.ReplyBytes + sql.MessageSlack}, config.Clone()
	metered.DialFunc = m.dial
	opened, err := connect(ctx, metered)
	if refusal, ok := errors.AsType[*sql.Refusal](refusalOf(err)); ok && refusal.In(unknownSetting, syntaxError) {
		return nil, &sql.ConfigError{Message: "the DSN has a parameter that is neither an option of the driver nor a server variable; remove it, and ask for TLS with tls=true"}
	}
	if isFull(err) {
		return nil, fmt.Errorf("%w: %w", sql.ErrFull, refusalOf(err))
	}
	if err != nil {
		return nil, fmt.Errorf("connect to MySQL: %w", refusalOf(err))
	}
	c := &conn{wire: opened, meter: m, config: config, limits: options.Limits}
	// NewLRU fails only for a size below one.
	c.prepared, _ = simplelru.NewLRU(maxPrepared, func(_ string, s driver.Stmt) { _ = s.Close() })
	if err := c.setUp(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("set up the connection: %w", err)
	}
	return c, nil
}

// isFull knows the server's limit on connections, and its two limits for one login.
func isFull(err error) bool {
	sent, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (sent.Number == 1040 || sent.Number == 1203 || sent.Number == 1226 && strings.Contains(sent.Message, "max_user_connections"))
}

// setUp fixes what the lexer, the decoders and the reading of errors rely on.
// The user variable makes a proxy that shares sessions keep this one to its client.
func (c *conn) setUp(ctx context.Context) error {
	row, err := c.wire.row(ctx, "SELECT CONNECTION_ID(), "+serverName+", VERSION(), @@sql_mode LIMIT 1")
	if err != nil {
		return err
	}
	c.id, c.server, c.mariaDB = row[0], row[1], strings.Contains(row[2], "MariaDB")
	c.proxied = c.id != c.meter.greeting.connectionID()
	return c.wire.exec(ctx, "SET SESSION sql_mode = '"+strictMode(row[3])+`',
		character_set_client = utf8mb4, character_set_results = utf8mb4, time_zone = '+00:00', lc_messages = 'en_US',
		autocommit = 0, completion_type = 0, sql_quote_show_create = 1,
		sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, @postern = 1`)
}

// strictMode is the server's sql_mode, less the modes that change how quotes are
// read or what a value means, and made strict so that no value is cut in silence.
func strictMode(own string) string {
	modes := slices.DeleteFunc(strings.Split(own, ","), func(mode string) bool {
		return slices.Contains([]string{
			"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "EMPTY_STRING_IS_NULL",
			"ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL",
		}, mode)
	})
	return strings.Join(append(modes, "STRICT_ALL_TABLES"), ",")
}

// BeginRead makes the whole session read-only, since DDL would end a read-only
// transaction and then run.
func (c *conn) BeginRead(ctx context.Context) error {
	c.write = nil
	if !c.readOnly {
		if err := c.wire.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
			return err
		}
		c.readOnly = true
	}
	return c.wire.exec(ctx, "START TRANSACTION READ ONLY")
}

func (c *conn) Rollback() error {
	ctx, cancel := sql.Cleanup()
	defer cancel()
	if c.write != nil {
		return c.rollbackWrite(ctx)
	}
	return c.wire.exec(ctx, "ROLLBACK")
}

func (c *conn) Broken() bool { return !c.wire.IsValid() }

func (c *conn) Close() { _ = c.wire.Close() }
