package chain

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/wait"
)

// Verify checks the stored chain as [Verify] checks an export, and also that
// the search columns and the index of marks agree with the signed records.
// Replicas may go on appending meanwhile. If a prune overtakes it, it starts again.
func (c *Chain) Verify(ctx context.Context, options VerifyOptions) (Report, error) {
	const beforeAgain = 250 * time.Millisecond
	for {
		report, err := c.store.verify(ctx, options, func(Record, bool) {})
		if !errors.Is(err, errPruning) || !wait.For(ctx, beforeAgain) {
			return report, err
		}
	}
}

// verify shows each record to see, which must not act on them unless all verify.
func (s *store) verify(ctx context.Context, options VerifyOptions, see func(r Record, signed bool)) (Report, error) {
	v, err := newVerifier(options)
	if err != nil {
		return Report{}, err
	}
	err = s.readAll(ctx, func(after int64, e extent) error { return s.verifyExtent(ctx, v, after, e, see) })
	if err != nil {
		return Report{}, err
	}
	return v.finish()
}

func (s *store) verifyExtent(ctx context.Context, v *verifier, after int64, e extent, see func(r Record, signed bool)) error {
	index, err := s.scanIndex(ctx, after, e.last)
	if err != nil {
		return err
	}
	defer index.close()
	for r, err := range s.wholeRows(ctx, after, e) {
		if err != nil {
			return err
		}
		record, err := v.checkRow(r, index)
		if err != nil {
			return err
		}
		see(record, r.signed())
	}
	if index.more {
		return v.bad(v.next(), "it is missing, though the index of marks names record %d", index.seq)
	}
	return index.err
}

func (v *verifier) checkRow(r row, index *indexScan) (Record, error) {
	record, err := v.check(r.link)
	if err != nil {
		return Record{}, err
	}
	want := columnsOf(record)
	// An erasure deletes the caller and blanks these columns, and may have done only one so far.
	blanked := r.subject == "" && r.email == "" && r.columns != want
	if ref, has := record.Parts[CallerPart]; has && (blanked || record.Caller == Caller{}) {
		v.missing.add(partKey{ref.Seq, CallerPart})
		want.subject, want.email = r.subject, r.email
	}
	if r.columns != want {
		return Record{}, v.bad(record.Seq, "its search columns differ from the signed record")
	}
	if index.more && index.seq > 0 && index.seq <= v.start.after.seq {
		return Record{}, v.bad(index.seq, "the start of the chain is missing, though the index of marks names this record")
	}
	agrees := index.agrees(record.Seq, indexKeys(record.indexed()), record.Lacks(AboutPart))
	if index.err != nil {
		return Record{}, index.err
	}
	if !agrees {
		return Record{}, v.bad(record.Seq, "the index of marks differs from the signed record")
	}
	return record, nil
}

// indexScan walks the index of marks in step with the records. The database
// sorts it once, which spares every write a second index.
type indexScan struct {
	tx   *sql.Tx
	rows *sql.Rows
	// seq and key are the row ahead, while more is set.
	seq  int64
	key  string
	more bool
	err  error
}

// scanIndex leaves out the records appended after last, but not rows that name no record.
func (s *store) scanIndex(ctx context.Context, after, last int64) (*indexScan, error) {
	tx, err := s.readers.BeginTx(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	index := &indexScan{tx: tx}
	if s.scanAll != "" {
		_, err = tx.ExecContext(ctx, s.scanAll)
	}
	if err == nil {
		index.rows, err = tx.QueryContext(ctx, //nolint:rowserrcheck // advance checks it.
			`SELECT seq, mark FROM postern_audit_marks WHERE seq > $1 AND (seq <= $2 OR seq > (`+selectLastSeq+`))
			AND mark <> '`+format2Mark+`' ORDER BY seq`, after, last)
	}
	if err != nil {
		index.close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	index.advance()
	return index, nil
}

// close also closes the rows. The transaction changed nothing.
func (x *indexScan) close() { _ = x.tx.Rollback() }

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
// record's keys and nothing else. The scan may be from before the erasure of its about part.
func (x *indexScan) agrees(seq int64, want []string, aboutErased bool) bool {
	var got []string
	for ; x.more && x.seq <= seq; x.advance() {
		if x.seq == seq && aboutErased && strings.HasPrefix(x.key, aboutKeyPrefix) {
			continue
		}
		if x.seq != seq || len(got) == len(want) {
			return false
		}
		got = append(got, x.key)
	}
	slices.Sort(got)
	return slices.Equal(got, want)
}
