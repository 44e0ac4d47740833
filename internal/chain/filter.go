package chain

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
)

// Filter selects records. A field at its zero value selects all, and texts but an email address are compared exactly.
type Filter struct {
	// Caller is a subject, or an email address in any letter case.
	Caller string
	// About is found through an index, however long the chain.
	About About
	// Client is the caller's, and Code an error's.
	Client      string
	Code        string
	Tool        string
	Status      string
	Event       Event
	OperationID string
	// Current leaves out each intent, outcome, decision and undo that a later one of its operation
	// has replaced, so that Status finds the writes that have it now. A task between two steps is "running".
	Current bool
	// Since is included and Until is not. They find every record as long as the
	// replicas' clocks agreed to within ten minutes.
	Since, Until time.Time
	// AfterSeq and BeforeSeq are not included. For the next page, set the one
	// that lies ahead to the number of this page's last record.
	AfterSeq, BeforeSeq int64
	// OldestFirst reverses the order, which is otherwise newest first.
	OldestFirst bool
	// Limit is the most records to return.
	Limit int
}

// condition is a WHERE clause with its arguments.
type condition struct {
	clauses []string
	args    []any
}

// bind returns the placeholder of a new argument.
func (c *condition) bind(arg any) string {
	c.args = append(c.args, arg)
	return "$" + strconv.Itoa(len(c.args))
}

func (c *condition) and(clause string, arg any) {
	c.clauses = append(c.clauses, strings.ReplaceAll(clause, "?", c.bind(arg)))
}

func (c *condition) andText(clause, text string) {
	if text != "" {
		c.and(clause, columnText(text))
	}
}

// longestAddress is from RFC 5321, section 4.5.3.1. It bounds the depth of andCaller's SQL.
const longestAddress = 320

// andCaller compares an address in any case, also where a provider uses it as the subject.
func (c *condition) andCaller(caller string) {
	if !strings.Contains(caller, "@") || len(caller) > longestAddress {
		c.and("(subject = ? OR email = ?)", caller)
		return
	}
	// SQLite's lower knows only ASCII, and so does PostgreSQL's under the C locale.
	caller, column := strings.ToLower(caller), "%[1]s"
	for _, letter := range slices.Compact(slices.Sorted(slices.Values([]rune(caller)))) {
		for other := unicode.SimpleFold(letter); letter > unicode.MaxASCII && other != letter; other = unicode.SimpleFold(other) {
			if unicode.ToLower(other) == letter {
				column = "replace(" + column + ", " + c.bind(string(other)) + ", " + c.bind(string(letter)) + ")"
			}
		}
	}
	matches := "lower(" + column + ") = lower(?)"
	c.and("("+fmt.Sprintf(matches, "subject")+" OR "+fmt.Sprintf(matches, "email")+")", caller)
}

// isCurrent has a LIMIT so that it cannot become a join that reads the whole index.
const isCurrent = `(event NOT IN ('intent', 'outcome', 'resolved', 'undo') OR (SELECT 1 FROM postern_audit_marks m
	WHERE m.mark = '` + OperationMark + `' || operation_id AND m.seq > postern_audit.seq LIMIT 1) IS NULL)`

func (c *condition) String() string { return strings.Join(c.clauses, " AND ") }

// needsRecords reports whether the filter goes by more than the search columns.
func (f Filter) needsRecords() bool { return f.About != About{} || f.Client != "" || f.Code != "" }

// within selects the filter's records in a span, as far as SQL on their table can.
func (f Filter) within(span extent) *condition {
	c := &condition{}
	c.and("seq >= ?", span.first)
	c.and("seq <= ?", span.last)
	if f.Caller != "" {
		c.andCaller(columnText(f.Caller))
	}
	c.andText("tool = ?", f.Tool)
	if f.Current && f.Status == "running" {
		c.and("(status = ? OR substr(status, 1, 5) = 'step_')", f.Status)
	} else {
		c.andText("status = ?", f.Status)
	}
	c.andText("event = ?", string(f.Event))
	c.andText("operation_id = ?", f.OperationID)
	if f.Code != "" {
		// This only spares reading most records: the state of one may have such a member too.
		code, _ := json.Marshal(f.Code, lenient) // A text always encodes.
		c.and("replace(record, ?, '') <> record", `"code":`+string(code))
	}
	if f.Current {
		c.clauses = append(c.clauses, isCurrent)
	}
	if !f.Since.IsZero() {
		c.and("unix_micros >= ?", microsFrom(f.Since))
	}
	if !f.Until.IsZero() {
		c.and("unix_micros < ?", microsFrom(f.Until))
	}
	return c
}

// microsFrom is the first whole microsecond that is not before t.
func microsFrom(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }

const (
	// clockSkew is how far a record's time may be from those of its neighbours.
	clockSkew = 10 * time.Minute
	// probeLength records are compared at once, so that a few with a wild time mislead no search.
	probeLength = 256
)

// narrow returns the part of the chain that can hold the filter's records. Time
// grows with the number, nearly, so bisection does the work of an index that
// every append would pay for.
func (s *store) narrow(ctx context.Context, f Filter) (extent, error) {
	e, err := s.extent(ctx)
	if err != nil || f.AfterSeq >= e.last {
		return extent{first: 1}, err
	}
	e.first = max(e.first, f.AfterSeq+1)
	if f.BeforeSeq != 0 {
		e.last = min(e.last, max(f.BeforeSeq, 1)-1)
	}
	if !f.Since.IsZero() {
		found, err := s.bisect(ctx, e, "max", f.Since.Add(-clockSkew))
		if err != nil {
			return e, err
		}
		e.first = found.first
	}
	if !f.Until.IsZero() {
		found, err := s.bisect(ctx, e, "min", f.Until.Add(clockSkew))
		if err != nil {
			return e, err
		}
		e.last = min(e.last, found.last+probeLength)
	}
	return e, nil
}

// bisect closes in on where the probes' earliest ("min") or latest ("max") time reaches t.
func (s *store) bisect(ctx context.Context, e extent, aggregate string, t time.Time) (extent, error) {
	for e.last-e.first > 2*probeLength {
		middle := e.first + (e.last-e.first)/2
		micros, err := read(ctx, s, func(ctx context.Context) (micros sql.NullInt64, err error) {
			err = s.readers.QueryRowContext(ctx, `SELECT `+aggregate+`(unix_micros) FROM postern_audit WHERE seq >= $1 AND seq < $2`,
				middle, middle+probeLength).Scan(&micros)
			return micros, err
		})
		switch {
		case err != nil || !micros.Valid: // A gap tells nothing.
			return e, err
		case micros.Int64 < t.UnixMicro():
			e.first = middle
		default:
			e.last = middle
		}
	}
	return e, nil
}
