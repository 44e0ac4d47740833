package sqltext

import (
	"slices"
	"strings"
)

// PostgreSQL reports no count for a change in a WITH clause. So such a statement
// is rewritten to count what each change returns, and to leave the counts in a
// setting that lasts to the transaction's end. Its own result stays as it was.

// PartCounts yields a row for each changing part of the statement that last ran as CountingParts.
var PartCounts = Template{Text: []string{"SELECT unnest(current_setting('postern.changed')::bigint[])"}}

// CountingParts is the form to run of a statement that changes rows in its WITH clause.
func (s *Statement) CountingParts() (_ Template, inParts bool) {
	return s.counting, s.counting.Text != nil
}

// first makes a clause that evaluates a text expression once, before its query yields any row.
func first(clause, expression string) string {
	return " " + clause + " 0 * length(" + expression + ")"
}

// changingWiths finds the opening bracket of each WITH query that changes rows, at any depth.
func (ts tokens) changingWiths() (opens []int) {
	for i, t := range ts {
		if t.is("(") && ts.at(i-1).is("AS", "MATERIALIZED") && ts.inside(i).verb().changesRows() {
			opens = append(opens, i)
		}
	}
	return opens
}

// countParts returns the text of CountingParts.
func (ts tokens) countParts(text string, opens []int) (string, error) {
	main := ts.afterWith()
	uncountable := errorAt(ts[opens[0]+1].start, "the rows that this changes cannot be counted; put its WITH first, before a plain SELECT, INSERT, UPDATE or DELETE, or give it a step of its own")
	if main < 0 || ts[main].is("MERGE") || (!ts[main].changesRows() && ts.outermost("INTO") >= 0) ||
		slices.ContainsFunc(opens, func(open int) bool { return ts[open].depth > 0 || open > main }) {
		return "", uncountable
	}
	var rewritten strings.Builder
	var counts []string
	from := 0
	count := func(name string, change tokens) {
		end := change[len(change)-1].end
		rewritten.WriteString(text[from:end])
		if from = end; change.outermost("RETURNING") < 0 {
			rewritten.WriteString(" RETURNING 1")
		}
		counts = append(counts, "(SELECT count(*) FROM "+name+")")
	}
	for _, open := range opens {
		name := open
		for ts[name].depth > 0 || !ts[name-1].is("WITH", "RECURSIVE", ",") {
			name--
		}
		if ts[name].kind != word && ts[name].kind != quotedName {
			return "", uncountable
		}
		count(text[ts[name].start:ts[name].end], ts.inside(open))
	}
	rewritten.WriteString(text[from:ts[main].start] + ", postern_rows AS (")
	// The main statement is counted first, so that it runs first as it would have. A query's count is dropped.
	columns, clause, kept := "*", "OFFSET", "[2:]"
	if from = ts[main].start; ts[main].changesRows() {
		count("postern_rows", ts[main:])
		counts, kept = counts[:len(counts)-1], ""
		if ts[main:].outermost("RETURNING") < 0 {
			columns, clause = "", "LIMIT"
		}
	}
	all := "(ARRAY[(SELECT count(*) FROM postern_rows), " + strings.Join(counts, ", ") + "])" + kept
	rewritten.WriteString(text[from:ts[len(ts)-1].end] + ") SELECT " + columns + " FROM postern_rows")
	return rewritten.String() + first(clause, "set_config('postern.changed', "+all+"::text, true)"), nil
}
