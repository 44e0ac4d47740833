package sqlwrite

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// sweepLength is how many receipts one statement reads or deletes.
const sweepLength = 500

const sweepTimeout = time.Minute

// Receipt is a row of a table of receipts.
type Receipt struct {
	ID   string
	Void bool
	// Age is by the database's own clock, in whole seconds.
	Age time.Duration
}

// Operation returns the id without the ending of a task's attempt or of a MySQL procedure.
func (r Receipt) Operation() string {
	if end := strings.IndexAny(r.ID, "- "); end >= 0 {
		return r.ID[:end]
	}
	return r.ID
}

var ageInSeconds = map[sqltext.Dialect]string{
	sqltext.Postgres: "CAST(floor(extract(epoch FROM now() - created_at)) AS bigint)",
	sqltext.MySQL:    "timestampdiff(SECOND, created_at, now())",
	sqltext.SQLite:   "unixepoch() - unixepoch(created_at)",
}

// Receipts yields a whole table, a page at a time. An error is the last thing that it yields.
func Receipts(ctx context.Context, db *sql.DB, table string) iter.Seq2[[]Receipt, error] {
	return func(yield func([]Receipt, error) bool) {
		for after := ""; ; {
			page, err := receiptsAfter(ctx, db, table, after)
			if (err == nil && len(page) == 0) || !yield(page, err) || err != nil {
				return
			}
			after = page[len(page)-1].ID
		}
	}
}

func receiptsAfter(ctx context.Context, db *sql.DB, table, after string) (page []Receipt, _ error) {
	statement, err := sqltext.Parse(db.Dialect(), fmt.Sprintf("SELECT %[1]s, voided, %[2]s AS age FROM %[3]s WHERE %[1]s > :after ORDER BY %[1]s LIMIT %[4]d",
		ReceiptKey, ageInSeconds[db.Dialect()], table, sweepLength))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	session, err := db.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	found, err := session.Query(ctx, sql.Query{Statement: statement, Values: value.Object{{Name: "after", Value: value.String(after)}}})
	if err != nil {
		return nil, err
	}
	for _, row := range found.Rows {
		row := row.(value.Object)
		id := value.Text(row.Get(ReceiptKey))
		seconds, err := strconv.ParseInt(value.Text(row.Get("age")), 10, 33)
		if err != nil {
			return nil, fmt.Errorf("the receipt %.80q has no time in created_at", id)
		}
		page = append(page, Receipt{ID: id, Void: row.Get("voided") != value.Int(committed), Age: time.Duration(seconds) * time.Second})
	}
	return page, nil
}

// DeleteReceipts deletes at most a page of receipts, in one transaction.
func DeleteReceipts(ctx context.Context, db *sql.DB, table string, ids []string) error {
	names, values := make([]string, len(ids)), make(value.Object, len(ids))
	for i, id := range ids {
		values[i].Name, values[i].Value = fmt.Sprint("id", i), value.String(id)
		names[i] = ":" + values[i].Name
	}
	statement, err := sqltext.Parse(db.Dialect(), "DELETE FROM "+table+" WHERE "+ReceiptKey+" IN ("+strings.Join(names, ", ")+")")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	tx, err := begin(ctx, db, false)
	if err != nil {
		return err
	}
	defer tx.session.Close()
	if _, err = tx.session.Query(ctx, sql.Query{Statement: statement, Values: values}); err == nil {
		_, err = tx.commit(ctx)
	}
	return err
}
