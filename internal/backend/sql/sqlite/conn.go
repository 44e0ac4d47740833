// Package sqlite is a connection to a SQLite file.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// driverConn is what this package uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.Validator
	sqlite.AuthorizerRegisterer
	IsReadOnly(schema string) (bool, error)
}

type conn struct {
	wire     driverConn
	limits   value.Limits
	mayWrite bool
	prepared *simplelru.LRU[string, driver.Stmt]
	columns  sql.Columns
	// trusted is set while the statement is Postern's own and not a catalog's.
	trusted       bool
	queryOnly     bool
	inTransaction bool
}

// Dial implements sql.Dial.
func Dial(ctx context.Context, path string, options sql.Options) (sql.Conn, error) {
	if !filepath.IsAbs(path) {
		// Not quoted, since it may be another kind of DSN with a password.
		return nil, &sql.ConfigError{Message: "the DSN is not the absolute path of a file; for SQLite, give the path alone"}
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no SQLite file at %s; fix the path, or create the database first", path)
	}
	opened, err := sharedOpener().Open(uriOf(path, options.Access))
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	wire, ok := opened.(driverConn)
	if !ok {
		return nil, errors.Join(errors.New("this version of the SQLite driver cannot be confined"), opened.Close())
	}
	c := &conn{wire: wire, limits: options.Limits, mayWrite: options.Access == sql.ReadWrite}
	// NewLRU fails only for a size below one.
	c.prepared, _ = simplelru.NewLRU(sql.MaxPrepared, func(_ string, s driver.Stmt) { _ = s.Close() })
	// SQLite finds out that a file is no database only when it reads it.
	if err := errors.Join(limitLength(ctx, wire, c.usualLength()), wire.RegisterAuthorizer(c.authorize), c.exec(ctx, "SELECT count(*) FROM sqlite_schema")); err != nil {
		c.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return c, nil
}

func uriOf(path string, access sql.Access) string {
	query := url.Values{"mode": {"ro"}, "_defensive": {"1"}, "_pragma": {"busy_timeout(5000)", "foreign_keys(1)"}}
	if access == sql.ReadWrite {
		query.Set("mode", "rw")
	}
	// A Windows path gets a leading slash too.
	rooted := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: rooted, RawQuery: query.Encode()}).String()
}

// authorize closes the ways around a read-only file and around the
// transaction: another database (VACUUM INTO attaches one), a pragma, COMMIT.
// Changes of rows are left to mode=ro and query_only, since some virtual
// tables prepare their writes even to be read.
func (c *conn) authorize(action sqlite.AuthorizerActionCode, name, _, _, _ string) sqlite.AuthorizerReturnCode {
	allowed := true
	switch action {
	case sqlite.AuthAttach, sqlite.AuthDetach:
		allowed = false
	case sqlite.AuthTransaction, sqlite.AuthSavepoint:
		allowed = c.trusted
	case sqlite.AuthPragma:
		allowed = c.trusted || onlyDescribes(name)
	default:
	}
	if !allowed {
		return sqlite.AuthorizerDeny
	}
	return sqlite.AuthorizerOK
}

// onlyDescribes allows the pragmas behind pragma_table_info and its kin, and
// those that SQLite itself runs for full-text search and ALTER TABLE.
func onlyDescribes(pragma string) bool {
	return slices.Contains([]string{
		"table_list", "table_info", "table_xinfo", "index_list", "index_info", "index_xinfo",
		"foreign_key_list", "data_version", "page_size", "quick_check",
	}, strings.ToLower(pragma))
}

func (c *conn) Privileges(context.Context) (sql.Privileges, error) {
	readOnly, err := c.wire.IsReadOnly("main")
	if err == nil && !readOnly {
		err = errors.New("SQLite did not open the file read-only")
	}
	return sql.Privileges{}, err
}

func (c *conn) BeginRead(ctx context.Context) error {
	return c.open(ctx, true, []string{"BEGIN"})
}

func (c *conn) Begin(ctx context.Context, statements []string) error {
	return c.open(ctx, false, statements)
}

func (c *conn) open(ctx context.Context, queryOnly bool, statements []string) error {
	// Set first: after a failure, only a ROLLBACK that works shows the state,
	// and a connection whose ROLLBACK fails is dropped.
	c.inTransaction = true
	if queryOnly != c.queryOnly {
		if err := c.exec(ctx, fmt.Sprintf("PRAGMA query_only = %t", queryOnly)); err != nil {
			return err
		}
		c.queryOnly = queryOnly
	}
	for _, statement := range statements {
		if err := c.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) Finish(ctx context.Context, statement string) (bool, error) {
	err := c.exec(ctx, statement)
	if err == nil {
		c.inTransaction = false
		return true, nil
	}
	// A transaction that can still be rolled back was not committed.
	return c.Rollback() == nil, err
}

func (c *conn) Rollback() error {
	if !c.inTransaction {
		return nil
	}
	// ROLLBACK waits for nothing, so it needs no deadline.
	err := c.exec(context.Background(), "ROLLBACK")
	c.inTransaction = err != nil
	return err
}

func (c *conn) Control(ctx context.Context, statements ...string) error {
	return c.exec(ctx, strings.Join(statements, "; "))
}

func (c *conn) Doubt() error { return nil }

func (c *conn) Broken() bool { return !c.wire.IsValid() }

func (c *conn) Close() {
	c.prepared.Purge()
	_ = c.wire.Close()
}

// exec runs one of Postern's own statements.
func (c *conn) exec(ctx context.Context, statement string) error {
	c.trusted = true
	defer func() { c.trusted = false }()
	_, err := c.wire.ExecContext(ctx, statement, nil)
	return refusalOf(err)
}
