package chain

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

const postgresInsert = `WITH marks AS (
  INSERT INTO postern_audit_marks (mark, seq) SELECT * FROM unnest($13::text[], $14::bigint[])
), parts AS (
  INSERT INTO postern_audit_parts (seq, name, salt, value) SELECT * FROM unnest($15::bigint[], $16::text[], $17::text[], $18::text[])
)
INSERT INTO postern_audit (` + rowColumns + `)
SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[],
  $7::text[], $8::text[], $9::text[], $10::text[], $11::text[], $12::text[])`

// withDriver reaches past database/sql, which sends one statement in a round trip.
func withDriver(conn *sql.Conn, use func(c *pgx.Conn, shared bool) error) error {
	return conn.Raw(func(driver any) error {
		if behindPooler, shared := driver.(sharedConn); shared {
			return use(behindPooler.Conn.Conn(), true)
		}
		return use(driver.(*stdlib.Conn).Conn(), false)
	})
}

// queue adds a statement to a round trip. It is prepared once for each connection, unless a pooler shares that.
func queue(ctx context.Context, trip *pgconn.Batch, c *pgx.Conn, shared bool, statement string, values [][]byte, types []uint32) error {
	binary := []int16{pgtype.BinaryFormatCode}
	if shared {
		trip.ExecParams(statement, values, types, binary, nil)
		return nil
	}
	prepared, err := c.Prepare(ctx, statement, statement)
	if err == nil {
		trip.ExecStatement(prepared, values, binary, nil)
	}
	return err
}

func postgresBeginAtHead(ctx context.Context, conn *sql.Conn, begin []string) (h head, _ error) {
	err := withDriver(conn, func(c *pgx.Conn, shared bool) error {
		var trip pgconn.Batch
		for _, statement := range append(slices.Clip(begin), selectHead) {
			if err := queue(ctx, &trip, c, shared, statement, nil, nil); err != nil {
				return err
			}
		}
		results, err := c.PgConn().ExecBatch(ctx, &trip).ReadAll()
		if err != nil {
			return err
		}
		for _, cells := range results[len(results)-1].Rows {
			h.hash = string(cells[1])
			h.seq, err = strconv.ParseInt(string(cells[0]), 10, 64)
		}
		return err
	})
	return h, err
}

func insertArrays(ctx context.Context, conn *sql.Conn, rows []row, mayCommit bool) (committed bool, _ error) {
	err := withDriver(conn, func(c *pgx.Conn, shared bool) (err error) {
		arrays, types := arraysOf(rows)
		// The library's own builder would grow a buffer anew for each batch.
		values, buffer := make([][]byte, len(arrays)), make([]byte, 0, sizeOf(rows))
		for i, array := range arrays {
			start := len(buffer)
			if buffer, err = c.TypeMap().Encode(types[i], pgtype.BinaryFormatCode, array, buffer); err != nil {
				return err
			}
			values[i] = buffer[start:]
		}
		var trip pgconn.Batch
		if err := queue(ctx, &trip, c, shared, postgresInsert, values, types); err != nil {
			return err
		}
		if mayCommit {
			trip.ExecParams("COMMIT", nil, nil, nil, nil)
		}
		_, err = c.PgConn().ExecBatch(ctx, &trip).ReadAll()
		// The server skips all that follows a statement which it refuses.
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		committed = mayCommit && (!refused || refusal.SeverityUnlocalized != "ERROR" || c.PgConn().TxStatus() != 'E')
		return err
	})
	return committed, err
}

// sizeOf is about how many bytes the rows take on the wire.
func sizeOf(rows []row) (size int) {
	for i := range rows {
		size += len(rows[i].record) + 400 + 100*len(rows[i].keys)
		for _, p := range rows[i].parts {
			size += len(p.value) + 60
		}
	}
	return size
}

// arraysOf returns the values of postgresInsert, an array for each column, and their types.
func arraysOf(rows []row) (arrays []any, types []uint32) {
	keys, seqs := pgtype.FlatArray[string]{}, pgtype.FlatArray[int64]{}
	var parts []part
	for _, r := range rows {
		parts = append(parts, r.parts...)
		for _, key := range r.keys {
			keys, seqs = append(keys, key), append(seqs, r.seq)
		}
	}
	arrays = []any{
		array(rows, func(r *row) int64 { return r.seq }),
		array(rows, func(r *row) int64 { return r.unixMicros }),
		array(rows, func(r *row) string { return r.event }),
		array(rows, func(r *row) string { return r.operationID }),
		array(rows, func(r *row) string { return r.tool }),
		array(rows, func(r *row) string { return r.subject }),
		array(rows, func(r *row) string { return r.email }),
		array(rows, func(r *row) string { return r.status }),
		array(rows, func(r *row) []byte { return r.record }),
		array(rows, func(r *row) string { return r.hash }),
		array(rows, func(r *row) string { return r.keyID }),
		array(rows, func(r *row) string { return r.signature }),
		keys, seqs,
		array(parts, func(p *part) int64 { return p.seq }),
		array(parts, func(p *part) string { return string(p.name) }),
		array(parts, func(p *part) string { return p.salt }),
		array(parts, func(p *part) []byte { return p.value }),
	}
	for _, values := range arrays {
		if _, numbers := values.(pgtype.FlatArray[int64]); numbers {
			types = append(types, pgtype.Int8ArrayOID)
		} else {
			types = append(types, pgtype.TextArrayOID)
		}
	}
	return arrays, types
}

func array[Row, T any](rows []Row, column func(*Row) T) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i := range rows {
		values[i] = column(&rows[i])
	}
	return values
}
