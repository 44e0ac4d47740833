package chain

import (
	"slices"
	"strings"
)

// row is a record as the store keeps it.
type row struct {
	columns
	link
	// keys is the record's part of the index. Only a row to insert has it.
	keys []string
}

// columns repeats parts of a record so that SQL can search them.
type columns struct {
	seq, unixMicros                                  int64
	event, operationID, tool, subject, email, status string
}

// rowColumns is in the order of row.fields and row.values.
const rowColumns = "seq, unix_micros, event, operation_id, tool, subject, email, status, record, hash, key_id, signature"

func (r *row) fields() []any {
	return []any{
		&r.seq, &r.unixMicros, &r.event, &r.operationID, &r.tool, &r.subject, &r.email, &r.status,
		&r.record, &r.hash, &r.keyID, &r.signature,
	}
}

func (r *row) recordFields() []any { return []any{&r.seq, &r.record} }

func (r *row) values() []any {
	return []any{
		r.seq, r.unixMicros, r.event, r.operationID, r.tool, r.subject, r.email, r.status,
		string(r.record), r.hash, r.keyID, r.signature,
	}
}

func (r *row) head() head { return head{r.seq, r.hash} }

func columnsOf(r Record) columns {
	return columns{
		seq:         r.Seq,
		unixMicros:  r.Time.UnixMicro(),
		event:       columnText(string(r.Event)),
		operationID: columnText(r.OperationID),
		tool:        columnText(r.Tool),
		subject:     columnText(r.Caller.Subject),
		email:       columnText(r.Caller.Email),
		status:      columnText(r.Status),
	}
}

// recorded returns text as a record holds it, with U+FFFD for each byte that is not UTF-8.
func recorded(text string) string { return strings.Map(func(r rune) rune { return r }, text) }

// columnText also replaces NUL, which PostgreSQL refuses.
func columnText(text string) string { return strings.ReplaceAll(recorded(text), "\x00", "\uFFFD") }

// indexKey returns a mark as the index holds it: itself where any index can
// take it, and otherwise its digest.
func indexKey(mark string) string {
	const longest, digested = 200, "sha256:"
	odd := func(r rune) bool { return r < ' ' || r > '~' }
	if len(mark) > longest || strings.ContainsFunc(mark, odd) || strings.HasPrefix(mark, digested) {
		return digested + hashOf([]byte(recorded(mark)))
	}
	return mark
}

// indexKeys returns the marks' keys, sorted and without repeats.
func indexKeys(marks []string) []string {
	keys := make([]string, len(marks))
	for i, mark := range marks {
		keys[i] = indexKey(mark)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
