package demo

import (
	"bytes"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // The driver.

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
)

var (
	//go:embed postern.yaml
	catalogYAML []byte
	//go:embed billing.sql
	billingSQL string
	//go:embed late-payments.md
	policyMarkdown []byte
)

// company is the sample business. The tour reads its database and its policy
// directly, so as not to take the servers' word for anything.
type company struct {
	catalog, policy string
	db              *sql.DB
	helpdesk        *helpdesk
}

// openCompany founds the company in dir, unless an earlier run did.
func openCompany(ctx context.Context, dir string) (*company, error) {
	catalog, database := filepath.Join(dir, "postern.yaml"), filepath.Join(dir, "billing.db")
	policy := filepath.Join(dir, "policies", "late-payments.md")
	if err := takeFolder(catalog, database, filepath.Dir(policy)); err != nil {
		return nil, err
	}
	if err := writePolicy(policy); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(database)
	if err != nil {
		return nil, err
	}
	db, err := dev.OpenSQLite(path)
	if err != nil {
		return nil, err
	}
	c := &company{catalog: catalog, policy: policy, db: db}
	if err := c.fill(ctx); err != nil {
		c.close()
		return nil, fmt.Errorf("create %s: %w", database, err)
	}
	if c.helpdesk, err = openHelpdesk(catalog + dev.StateSuffix); err != nil {
		c.close()
		return nil, fmt.Errorf("start the helpdesk: %w", err)
	}
	return c, nil
}

// takeFolder writes the catalog. The tour records a payment, so it refuses a
// catalog, or anything that the catalog serves, that may be the user's own.
func takeFolder(catalog string, served ...string) error {
	existing, err := os.ReadFile(catalog)
	isNew := errors.Is(err, fs.ErrNotExist)
	for _, path := range served {
		if _, absent := os.Lstat(path); isNew && absent == nil {
			return fmt.Errorf("%s is not the demo's; name another folder with --dir", path)
		}
	}
	switch {
	case !isNew && err != nil:
		return err
	case !isNew && !bytes.Equal(existing, catalogYAML):
		return fmt.Errorf("%s differs from the demo's catalog; serve it with 'postern dev -c', or name another folder with --dir", catalog)
	}
	if err := os.MkdirAll(catalog+dev.StateSuffix, 0o700); err != nil || !isNew {
		return err
	}
	return os.WriteFile(catalog, catalogYAML, 0o644)
}

// writePolicy keeps a policy that is there, edits and all.
func writePolicy(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, policyMarkdown, 0o644)
}

// fill creates the tables and their rows, if there are none.
func (c *company) fill(ctx context.Context) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // After Commit it does nothing.
	var tables int
	if err := tx.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema").Scan(&tables); err != nil || tables > 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, billingSQL); err != nil {
		return err
	}
	return tx.Commit()
}

func (c *company) overdue(ctx context.Context, days int) (invoices, cents int64, err error) {
	const query = "SELECT count(*), coalesce(sum(due_cents), 0) FROM invoice_balances WHERE days_late >= ?"
	err = c.db.QueryRowContext(ctx, query, days).Scan(&invoices, &cents)
	return invoices, cents, err
}

func (c *company) owedBy(ctx context.Context, customer string) (cents int64, err error) {
	err = c.db.QueryRowContext(ctx, "SELECT due_cents FROM customer_balances WHERE name = ?", customer).Scan(&cents)
	return cents, err
}

func (c *company) payments(ctx context.Context, reference string) (rows int64, err error) {
	err = c.db.QueryRowContext(ctx, "SELECT count(*) FROM payments WHERE reference = ?", reference).Scan(&rows)
	return rows, err
}

// customer is one who can be refunded, with what they would quote to support.
type customer struct {
	name, email, pin string
	// untouched has no refund yet, and largest has the most left to refund.
	untouched, largest int64
}

func (c *company) refundable(ctx context.Context) (a customer, err error) {
	const query = `
		SELECT name, email, pin, p.id,
		       (SELECT id FROM payment_balances WHERE customer_id = customers.id ORDER BY amount_cents - refunded_cents DESC)
		FROM payment_balances AS p JOIN customers ON customers.id = customer_id
		WHERE refunded_cents = 0 AND amount_cents >= ? ORDER BY customers.id, p.id`
	err = c.db.QueryRowContext(ctx, query, smallRefund).Scan(&a.name, &a.email, &a.pin, &a.untouched, &a.largest)
	return a, err
}

func (c *company) refunded(ctx context.Context, reason string) (cents int64, err error) {
	err = c.db.QueryRowContext(ctx, "SELECT coalesce(sum(amount_cents), 0) FROM refunds WHERE reason = ?", reason).Scan(&cents)
	return cents, err
}

// disputes counts those with this complaint about an invoice, and gives the last id that any has had.
func (c *company) disputes(ctx context.Context, invoice, complaint string) (rows, lastID int64, err error) {
	const query = `SELECT count(*), coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'disputes'), 0)
		FROM disputes WHERE invoice_id = ? AND complaint = ?`
	err = c.db.QueryRowContext(ctx, query, invoice, complaint).Scan(&rows, &lastID)
	return rows, lastID, err
}

func (c *company) close() {
	if c.helpdesk != nil {
		c.helpdesk.close()
	}
	_ = c.db.Close()
}
