// Package sql reads a database's schema as a source to import. Only the queries
// in the .sql files, and a few spellings, differ between the databases.
package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/postern-mcp/postern/internal/config/setting"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// schemaBytes bounds the answer to each query.
const schemaBytes = 128 << 20

// Options say where the database is, and where its new logins go.
type Options struct {
	// DSNEnv names the variable that holds the DSN.
	DSNEnv string
	// Logins is the folder for the new logins' files.
	Logins string
	// NewReader asks for a new read login even if the DSN's own is read-only.
	NewReader bool
	Timeout   time.Duration
}

// Read reads the schema in one read-only transaction. It reads no table's rows.
func Read(ctx context.Context, o Options) (*importer.Source, error) {
	dsn, _ := setting.Env(o.DSNEnv, setting.Origin{}).Resolve() // As a server reads it. An empty one is refused next.
	d, err := dialectOf(dsn)
	if err != nil {
		return nil, fmt.Errorf("the variable that --dsn-env names %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	s, writable, err := inspect(ctx, d, dsn)
	if err != nil {
		return nil, explain(ctx, err, dsn)
	}
	if d == sqlite {
		s.name = strings.TrimSuffix(filepath.Base(dsn), filepath.Ext(dsn))
	} else if s.name == "" {
		return nil, errors.New("the DSN names no database; add one, as in mysql://user:password@host/database")
	}
	source := s.source()
	source.Logins = &logins{Options: o, schema: s, dsn: dsn, writable: writable}
	return source, nil
}

// inspect also puts the DSN's login to the read server's proof. Writable is nil if it passes.
func inspect(ctx context.Context, d dialect, dsn string) (s *schema, writable *sqldb.WritableError, err error) {
	open := func(access sqldb.Access) *sqldb.DB {
		limits := value.DefaultLimits()
		limits.ReplyBytes = schemaBytes
		return sqldb.Open(sqldb.Options{
			Dialect: sqltext.Dialect(d), Dial: drivers.Databases[catalog.Type(d)], Access: access, Limits: limits,
			DSN: func() (string, error) { return dsn, nil },
		})
	}
	proven, db := open(sqldb.ProvenReadOnly), open(sqldb.ReadOnly)
	defer proven.Close()
	defer db.Close()
	if err := proven.Check(ctx); err != nil && !errors.As(err, &writable) {
		return nil, nil, err
	}
	session, err := db.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer session.Close()
	s, err = readSchema(ctx, d, session)
	return s, writable, err
}

// explain quotes no part of the DSN: in a mistyped one, any part may be the password's.
func explain(ctx context.Context, err error, dsn string) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	_, isNetwork := errors.AsType[net.Error](err)
	refusal, refused := errors.AsType[*sqldb.Refusal](err)
	_, connected := errors.AsType[*queryError](err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errors.New("the database did not answer in time; see that it can be reached, or raise --timeout")
	case errors.Is(err, sqldb.ErrTooLarge):
		return fmt.Errorf("the schema takes more than %d MiB to describe; import with a login that sees less of it", schemaBytes>>20)
	case connected && refused:
		return fmt.Errorf("the database refuses to describe its schema: %s", importer.Plain(refusal.Error(), longestText))
	case sqldb.RefusesLogin(err):
		return errors.New("the database turns down the DSN's login; correct its user, password or database")
	case isErrno:
		return fmt.Errorf("the database cannot be reached: %w; check the DSN's host and port", errno)
	case isNetwork:
		return errors.New("the database cannot be reached; check the DSN's host and port")
	default:
		return errors.New(importer.Plain(strings.ReplaceAll(err.Error(), dsn, "the database"), longestText))
	}
}

func (s *schema) source() *importer.Source {
	source := &importer.Source{
		Name: s.name, Description: s.comment, Noun: "tool",
		Address: func(importer.Variable) value.Object {
			return value.Object{{Name: "type", Value: value.String(s.dialect)}}
		},
	}
	skipped := map[string]int{}
	for _, o := range s.objects {
		switch {
		case o.skipped != "":
			skipped[o.skipped]++
		case o.isRoutine():
			source.Candidates = append(source.Candidates, s.call(o))
		default:
			source.Candidates = append(source.Candidates, s.reads(o)...)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(skipped)) {
		source.Notes = append(source.Notes, fmt.Sprintf("%s are left out (%d)", what, skipped[what]))
	}
	return source
}

// candidate starts one that stands for an object. Its id has the schema, unless that is the usual one.
func (s *schema) candidate(prefix string, o *object) importer.Candidate {
	c := importer.Candidate{ID: prefix + strings.ReplaceAll(o.title(), ".", "_"), Origin: o.kind + " " + o.title() + o.signature}
	if flaw := s.flaw(o.schema + "." + o.name); flaw != "" {
		c.LeftOut = "its name " + flaw
	}
	return c
}

// described puts the object's comment after a sentence.
func described(sentence, comment string) string { return strings.TrimSpace(sentence + " " + comment) }
