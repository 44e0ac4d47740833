package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlwrite"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/value"
)

// database is a credential's connection, and what its statements have shown so far.
type database struct {
	*credential
	inspection *sqldb.Inspection
	needs      []sqldb.Use
	// unseen names the code that may need more.
	unseen []string
	// refused counts the statements that did not prepare, whose needs are not known.
	refused, prepared int
}

func (c *credential) checkDatabase(ctx context.Context, driver backend.Driver) {
	if err := c.inspectDatabase(ctx, driver); err != nil {
		c.unreached(err)
	}
}

// inspectDatabase's error is what ended the check.
func (c *credential) inspectDatabase(ctx context.Context, driver backend.Driver) error {
	if err := c.proveReadLogin(ctx, driver); err != nil {
		return err
	}
	db, err := sqldb.OpenAs(drivers.Databases[c.Service.Type], c.Credential, sqldb.ReadOnly, c.options)
	if err != nil {
		return err
	}
	defer db.Close()
	d := &database{credential: c}
	if d.inspection, err = db.Inspect(ctx); err != nil {
		return err
	}
	defer d.inspection.Close()
	for _, s := range c.steps {
		if err := d.checkStep(ctx, s); err != nil {
			return err
		}
	}
	if d.prepared > 0 {
		c.pass("%s prepares %s", c, terminal.Count(d.prepared, "statement"))
	}
	if err := d.checkEffects(ctx, db); err != nil {
		return err
	}
	if slices.ContainsFunc(c.steps, func(s step) bool { return !s.tool.ReadOnly }) {
		return d.checkWriteLogin(ctx)
	}
	return nil
}

// proveReadLogin makes the read server's own proof, if that server uses the login.
func (c *credential) proveReadLogin(ctx context.Context, driver backend.Driver) error {
	if !c.options.ProveReadOnly {
		return nil
	}
	err := driver.Check(ctx)
	if writable, ok := errors.AsType[*sqldb.WritableError](err); ok {
		can, fix := describe(writable.Privileges)
		if waiver := writable.Waiver(); waiver != "" {
			fix += "; " + waiver
		}
		c.add(Error, "read-login", fmt.Sprintf("the read server will refuse %s, since it %s", c, can), fix)
		return nil
	}
	if err == nil {
		c.pass("the read server cannot write under %s", c)
	}
	return err
}

func (d *database) checkStep(ctx context.Context, s step) error {
	at := d.at(s, "sql")
	if s.Go != nil {
		d.unseen = append(d.unseen, "the Go function of "+s.tool.Name)
		at.add(Unchecked, "statement-unchecked", "the statements of "+s.tool.Name+" are in a Go function", "cover them with the program's own tests")
		return nil
	}
	// A preview that locks rows is planned as it runs in the write.
	locks := s.Guards && s.Request.(*sqlspec.Request).Statement.Locks()
	reading := s.Effect == nil && !locks
	plan, refusal, err := d.plan(ctx, samples(s), reading)
	switch {
	case err != nil:
		return err
	case refusal != nil:
		at.add(Error, "statement-refused", fmt.Sprintf("the database refuses this statement of %s under %s: %s", s.tool.Name, d, refusal.Message), remedy(refusal))
		return nil
	case reading && plan.Writes != "":
		at.add(Error, "read-writes", fmt.Sprintf("this statement of %s runs in a read-only transaction, which will refuse it, as %s", s.tool.Name, plan.Writes),
			"take that out, or make it a step of a write tool's effect")
	case s.Effect == nil && plan.Unseen != nil:
		at.add(Warning, rule.ReadMayWrite, fmt.Sprintf("%s calls %s, which is volatile, and fails if that writes", s.tool.Name, strings.Join(plan.Unseen, " and ")),
			"declare it STABLE if it only reads")
	case plan.Shallow:
		d.unseen = append(d.unseen, "a statement of "+s.tool.Name)
		at.add(Unchecked, "statement-unchecked", fmt.Sprintf("the database checks what this statement of %s uses only when it runs", s.tool.Name), "try it with `postern test --writes`")
	}
	d.prepared++
	return nil
}

// plan tries a statement with each guess at its values' types, and gives the first refusal if none suits.
func (d *database) plan(ctx context.Context, guesses []sqldb.Query, reading bool) (sqldb.Plan, *sqldb.Refusal, error) {
	var first *sqldb.Refusal
	for _, query := range guesses {
		plan, err := within(ctx, func(ctx context.Context) (sqldb.Plan, error) { return d.inspection.Plan(ctx, query, reading) })
		refusal, refused := errors.AsType[*sqldb.Refusal](err)
		if !refused {
			d.needs, d.unseen = append(d.needs, plan.Needs...), append(d.unseen, plan.Unseen...)
			return plan, nil, err
		}
		if first == nil {
			first = refusal
		}
	}
	d.refused++
	return sqldb.Plan{}, first, nil
}

func remedy(refusal *sqldb.Refusal) string {
	if refusal.SQLState == "42501" {
		return "grant the login that privilege, or name another credential"
	}
	return "correct the statement, or bring the database's schema up to date"
}

// checkEffects finds what keeps an interrupted write from being settled.
func (d *database) checkEffects(ctx context.Context, db *sqldb.DB) error {
	first := slices.IndexFunc(d.steps, func(s step) bool { return s.Effect != nil })
	if first < 0 {
		return nil
	}
	tables, err := within(ctx, func(ctx context.Context) ([]string, error) { return sqlwrite.TablesWithoutRollback(ctx, db) })
	if err != nil {
		return err
	}
	at, harm := d.at(d.steps[first], "sql"), "a write that changes one and does not succeed is unknown"
	if d.Service.Receipts == "" {
		tables = slices.DeleteFunc(tables, func(table string) bool { return !d.changes(table) })
	} else {
		at, harm = notes{d.report, d.Service.Written.Keys.Get("receipts").Place()}, "no receipt can show that an interrupted write failed"
	}
	if len(tables) > 0 {
		at.add(Warning, rule.NoRollback, fmt.Sprintf("%s reaches tables that cannot roll back (%s), so %s", d, value.Shorten(strings.Join(tables, ", "), 500), harm),
			"convert each with ALTER TABLE … ENGINE = InnoDB")
	}
	if d.Service.Receipts == "" {
		return nil
	}
	return d.checkReceipts(ctx)
}

func (d *database) changes(table string) bool {
	return slices.ContainsFunc(d.needs, func(u sqldb.Use) bool {
		return strings.EqualFold(u.Object, table) && u.Action != "SELECT" && u.Action != "EXECUTE"
	})
}

// checkReceipts asks the database's own catalog what the write server tries out with a row.
func (d *database) checkReceipts(ctx context.Context) error {
	name := d.Service.Receipts
	at := notes{d.report, d.Service.Written.Keys.Get("receipts").Place()}
	fix := fmt.Sprintf("make it as `postern ddl receipts --dialect %s --table %s` does, and let the login SELECT and INSERT", d.Service.Type, name)
	insert, find, err := sqlwrite.ReceiptStatements(sqltext.Dialect(d.Service.Type), name)
	if err != nil {
		return err
	}
	for _, statement := range []*sqltext.Statement{insert, find} {
		_, refusal, err := d.plan(ctx, []sqldb.Query{{Statement: statement}}, false)
		if refusal != nil {
			at.add(Error, "receipts", fmt.Sprintf("%s cannot use the table of receipts: %s", d, refusal.Message), fix)
		}
		if refusal != nil || err != nil {
			return err
		}
	}
	schema, bare, qualified := strings.Cut(name, ".")
	if !qualified {
		schema, bare = "", name
	}
	table, err := within(ctx, func(ctx context.Context) (sqldb.Table, error) {
		return d.inspection.Table(ctx, schema, bare, sqlwrite.ReceiptKey)
	})
	switch {
	case err != nil:
	case !table.Keyed:
		at.add(Error, "receipts", "the table of receipts would take one "+sqlwrite.ReceiptKey+" twice, since that is not its primary key", fix)
	case !table.RollsBack:
		at.add(Error, "receipts", "the table of receipts would keep a row that is rolled back", fix)
	default:
		d.pass("%s can keep receipts in %s", d, name)
	}
	return err
}
