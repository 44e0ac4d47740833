package chain

import (
	"slices"
	"strings"
)

// row is a record as the store keeps it.
type row struct {
	columns
	link
	// keys are the record's entries in the index. Only a row to insert has it.
	keys []string
	// mark is the key by which a view found the row.
	mark string
	// endsPage is set on the last row of a query, and lacksPart if a part that was asked for is not stored.
	endsPage, lacksPart bool
}

// newRow encodes a record, and gives it the refs of its new parts.
func newRow(record *Record) (row, error) {
	text, parts, err := record.encode()
	if err != nil {
		return row{}, err
	}
	return row{columns: columnsOf(*record), link: link{record: text, parts: parts, hash: hashOf(text)}, keys: indexKeys(record.indexed())}, nil
}

// columns repeats members of a record so that SQL can search them.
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

func (r *row) markFields() []any { return []any{&r.mark, &r.seq, &r.record} }

func (r *row) values() []any {
	return []any{
		r.seq, r.unixMicros, r.event, r.operationID, r.tool, r.subject, r.email, r.status,
		string(r.record), r.hash, r.keyID, r.signature,
	}
}

func (r *row) head() head { return head{r.seq, r.hash} }

// bare is the row as a view shows it, without its parts.
func (r *row) bare() *row { return &row{columns: columns{seq: r.seq}, link: link{record: r.record}} }

// decode returns the record with the parts that the row has, and does not verify them.
func (r *row) decode() (Record, error) {
	record, err := decode(r.record)
	for i := 0; err == nil && i < len(r.parts); i++ {
		err = r.parts[i].fill(&record)
	}
	if err != nil {
		return Record{}, unreadable(r.seq, err)
	}
	return record, nil
}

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
