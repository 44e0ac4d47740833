package audit

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// Verify checks the stored chain as [Verify] checks an export, and also that
// the search columns and the index of marks agree with the signed records.
// Replicas may go on appending meanwhile.
func (c *Chain) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	v, err := newVerifier(options)
	if err != nil {
		return Report{}, err
	}
	last, err := c.store.lastSeq(ctx)
	if err != nil {
		return Report{}, err
	}
	index, err := c.store.scanIndex(ctx, last)
	if err != nil {
		return Report{}, err
	}
	defer index.rows.Close()
	for r, err := range c.store.rowsBetween(ctx, beforeAll, last) {
		if err == nil {
			err = v.checkRow(r, index)
		}
		if err != nil {
			return Report{}, err
		}
	}
	switch {
	case index.err != nil:
		return Report{}, index.err
	case index.more:
		return Report{}, badRecord(v.next(), "it is missing, though the index of marks names record %d", index.seq)
	default:
		return v.finish()
	}
}

func (v *verifier) checkRow(r row, index *indexScan) error {
	record, err := v.check(r.link)
	if err != nil {
		return err
	}
	if r.columns != columnsOf(record) {
		return badRecord(record.Seq, "its search columns differ from the signed record")
	}
	agrees := index.agrees(record.Seq, indexKeys(record.Marks))
	if index.err != nil {
		return index.err
	}
	if !agrees {
		return badRecord(record.Seq, "the index of marks differs from the signed record")
	}
	return nil
}

// indexScan walks the index of marks in step with the records. The database
// sorts it once, which spares every write a second index.
type indexScan struct {
	rows *sql.Rows
	// seq and key are the row ahead, while more is set.
	seq  int64
	key  string
	more bool
	err  error
}

// scanIndex leaves out the records appended after last, but not rows that name no record.
func (s *store) scanIndex(ctx context.Context, last int64) (*indexScan, error) {
	rows, err := s.readers.QueryContext(ctx, //nolint:rowserrcheck // advance checks it.
		`SELECT seq, mark FROM postern_audit_marks WHERE seq <= $1 OR seq > (`+selectLastSeq+`) ORDER BY seq`, last)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	index := &indexScan{rows: rows}
	index.advance()
	return index, nil
}

func (x *indexScan) advance() {
	var err error
	if x.more = x.rows.Next(); x.more {
		err = x.rows.Scan(&x.seq, &x.key)
	} else {
		err = x.rows.Err()
	}
	if err != nil {
		x.more, x.err = false, fmt.Errorf("read the index of marks: %w", err)
	}
}

// agrees consumes the rows up to seq, and reports whether they are that
// record's keys and nothing else.
func (x *indexScan) agrees(seq int64, want []string) bool {
	var got []string
	for ; x.more && x.seq <= seq; x.advance() {
		if x.seq != seq || len(got) == len(want) {
			return false
		}
		got = append(got, x.key)
	}
	slices.Sort(got)
	return slices.Equal(got, want)
}
