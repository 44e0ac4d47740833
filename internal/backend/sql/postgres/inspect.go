package postgres

import (
	"cmp"
	"context"
	_ "embed" // for the inspection's SQL
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

var (
	//go:embed locked.sql
	selectLocked string
	//go:embed reads.sql
	selectReads string
)

const (
	selectSequences = `SELECT format('%I.%I', n.nspname, c.relname), has_sequence_privilege(c.oid, 'USAGE, UPDATE')
		FROM unnest($1::text[]) AS named JOIN pg_class c ON c.oid = to_regclass(named) AND c.relkind = 'S'
		JOIN pg_namespace n ON n.oid = c.relnamespace`
	selectTypeNames = `SELECT string_agg(format_type(id, -1), ', ' ORDER BY n) FROM unnest($1::oid[]) WITH ORDINALITY AS types (id, n)`
	// A function that is not volatile cannot write.
	selectVolatile = `SELECT DISTINCT 'the function ' || p.proname, p.prosecdef FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
		WHERE p.proname = ANY($1::text[]) AND p.provolatile = 'v' AND l.lanname NOT IN ('internal', 'c')
		AND p.pronamespace <> 'pg_catalog'::regnamespace ORDER BY 1`
)

// Plan explains the statement in a read-only transaction. That checks its
// Privileges, and takes a lock on each table and view that it would use.
func (c *conn) Plan(ctx context.Context, statement *sqltext.Statement, values value.Object, reading bool) (sql.Plan, error) {
	c.beginsRead = true
	prepared, err := c.prepare(ctx, bind(sql.Request{Template: statement.Whole(), Values: values}))
	if err != nil {
		return sql.Plan{}, err
	}
	c.evict(prepared)
	explained, locked, err := c.explain(ctx, prepared)
	// A parameter's domain takes no NULL, or the statement is of a kind that has no plan, as a CALL.
	if refusal, ok := errors.AsType[*sql.Refusal](err); ok && refusal.In("23", "42601", "42P14") {
		return sql.Plan{Shallow: true}, nil
	}
	if err != nil {
		return sql.Plan{}, err
	}
	tree, err := readPlan(explained)
	if err != nil {
		return sql.Plan{}, err
	}
	plan := sql.Plan{Writes: tree.writes}
	for _, row := range locked {
		addLocked(&plan, tree, row)
	}
	if err := c.addSequences(ctx, &plan, tree.sequences, reading); err != nil {
		return sql.Plan{}, err
	}
	functions, err := c.rowsFor(ctx, selectVolatile, tree.functions)
	for _, row := range functions {
		if runsAsOwner := string(row[1]) == "t"; reading || !runsAsOwner {
			plan.Unseen = append(plan.Unseen, string(row[0]))
		}
	}
	return plan, err
}

// explain prepares the statement again in SQL, since a pooler may rename one
// that the protocol prepared. No rollback would drop it, so this does.
func (c *conn) explain(ctx context.Context, statement *prepared) (explained []byte, locked [][][]byte, err error) {
	name := newName()
	var types, nulls string
	if n := len(statement.ParamOIDs); n > 0 {
		var oids []string
		for _, oid := range statement.ParamOIDs {
			oids = append(oids, strconv.FormatUint(uint64(oid), 10))
		}
		rows, err := c.rowsFor(ctx, selectTypeNames, oids)
		if err != nil {
			return nil, nil, err
		}
		types, nulls = "("+string(rows[0][0])+")", "(NULL"+strings.Repeat(", NULL", n-1)+")"
	}
	if err := c.exec(ctx, "PREPARE "+name+types+" AS "+statement.SQL); err != nil {
		return nil, nil, err
	}
	// A plan for these NULLs would leave out whatever they make false.
	results, err := c.query(ctx, savepoint, "SET LOCAL plan_cache_mode = force_generic_plan", "SET LOCAL jit = off",
		"EXPLAIN (VERBOSE, FORMAT JSON) EXECUTE "+name+nulls, selectLocked)
	if err := cmp.Or(c.exec(ctx, rollbackSavepoint, "DEALLOCATE "+name), err); err != nil {
		return nil, nil, err
	}
	return results[3].Rows[0][0], results[4].Rows, nil
}

// addLocked takes a row of locked.sql.
func addLocked(p *sql.Plan, tree *planTree, row [][]byte) {
	name, table, mode, trigger := string(row[0]), [2]string{string(row[1]), string(row[2])}, string(row[3]), string(row[4])
	actions := []string{"SELECT"}
	switch own := tree.changes[table]; {
	case mode == "RowShareLock":
		actions = append(actions, "UPDATE") // FOR UPDATE and its kin take that privilege.
	case mode != "RowExclusiveLock":
	case own != nil:
		actions = append(actions, own...)
	default: // The plan names the table behind a view, and the parent of a partition.
		for _, others := range tree.changes {
			actions = append(actions, others...)
		}
	}
	for _, action := range actions {
		p.Needs = append(p.Needs, sql.Use{Action: action, Object: name})
	}
	if mode == "RowExclusiveLock" && trigger != "" {
		p.Unseen = append(p.Unseen, "the trigger "+trigger)
	}
}

// addSequences checks a privilege that the server asks for only when it draws a number.
func (c *conn) addSequences(ctx context.Context, plan *sql.Plan, names []string, reading bool) error {
	rows, err := c.rowsFor(ctx, selectSequences, names)
	for _, row := range rows {
		if string(row[1]) != "t" && !reading {
			return &sql.Refusal{SQLState: "42501", Message: fmt.Sprintf("permission denied for sequence %s", row[0])}
		}
		plan.Needs = append(plan.Needs, sql.Use{Action: "USAGE", Object: string(row[0])})
	}
	return err
}

func (c *conn) rowsFor(ctx context.Context, query string, names []string) ([][][]byte, error) {
	if len(names) == 0 {
		return nil, nil
	}
	result := c.wire.ExecParams(ctx, query, [][]byte{arrayText(value.Strings(names))}, nil, nil, nil).Read()
	return result.Rows, refusalOf(result.Err)
}

func (c *conn) Powers(ctx context.Context) ([]sql.Privilege, error) {
	found, err := c.Privileges(ctx)
	if err != nil {
		return nil, err
	}
	results, err := c.query(ctx, selectReads)
	if err != nil {
		return nil, err
	}
	return slices.Concat(found.Writes, privilegesIn(results[0])), nil
}

func (*conn) TableQuery() string {
	return `SELECT true AS rolls_back, EXISTS (
		SELECT FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
		WHERE i.indrelid = to_regclass(concat_ws('.', nullif(:schema::text, ''), :table::text)) AND a.attname = :column
		AND i.indisunique AND i.indimmediate AND i.indnkeyatts = 1 AND i.indpred IS NULL) AS keyed`
}
