package command

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/chain"
)

// listing prints records in bounded memory.
type listing interface {
	// parts are those that it shows.
	parts() []chain.Part
	add(audit.Record) error
	flush() error
}

// tableLength is how many rows are aligned under one heading.
const tableLength = 1000

type tableListing struct {
	printer terminal.Printer
	rows    [][]string
}

func (*tableListing) parts() []chain.Part { return []chain.Part{chain.CallerPart, chain.AboutPart} }

func (l *tableListing) add(r audit.Record) error {
	if l.rows == nil {
		l.rows = [][]string{{"RECORD", "TIME", "EVENT", "STATUS", "TOOL", "CALLER", "OPERATION", "CODE", "STEP", "ABOUT"}}
	}
	var about []string
	for _, entry := range r.Abouts() {
		about = append(about, entry.String())
	}
	l.rows = append(l.rows, []string{
		strconv.FormatInt(r.Seq, 10), r.Time.Format(time.RFC3339), string(r.Event), r.Status, r.Tool,
		cmp.Or(r.Caller.Email, r.Caller.Subject), r.OperationID, r.Code, r.Step, strings.Join(about, " "),
	})
	if len(l.rows) > tableLength {
		return l.flush()
	}
	return nil
}

func (l *tableListing) flush() error {
	l.printer.Table(l.rows)
	l.rows = nil
	return l.printer.Err()
}

type jsonListing struct{ out *bufio.Writer }

func (jsonListing) parts() []chain.Part {
	return []chain.Part{chain.CallerPart, chain.ArgumentsPart, chain.AboutPart, chain.PreviewPart, chain.ResultPart, chain.ReasonPart}
}

func (l jsonListing) add(r audit.Record) error {
	// A refusal is recorded with whatever the caller sent.
	if err := json.MarshalWrite(l.out, r, jsontext.AllowDuplicateNames(true), json.Deterministic(true)); err != nil {
		return err
	}
	return l.out.WriteByte('\n')
}

func (l jsonListing) flush() error { return l.out.Flush() }

type csvListing struct{ out *csv.Writer }

func newCSVListing(w io.Writer) csvListing {
	out := csv.NewWriter(w)
	// This only fills the buffer, and flush reports any failure.
	_ = out.Write([]string{
		"seq", "time", "event", "status", "tool", "operation_id", "issuer", "subject", "email", "client",
		"credential", "code", "reason", "count", "arguments", "result", "trace_id", "reference", "step", "about",
	})
	return csvListing{out}
}

func (csvListing) parts() []chain.Part {
	return []chain.Part{chain.CallerPart, chain.ArgumentsPart, chain.AboutPart, chain.ResultPart, chain.ReasonPart}
}

func (l csvListing) add(r audit.Record) error {
	cells := []string{
		strconv.FormatInt(r.Seq, 10), r.Time.Format(time.RFC3339Nano), string(r.Event), r.Status, r.Tool, r.OperationID,
		r.Caller.Issuer, r.Caller.Subject, r.Caller.Email, r.Caller.Client,
		r.Credential, r.Code, r.Reason, strconv.Itoa(max(r.Count, 1)), string(r.Arguments), string(r.Result), r.TraceID, r.Reference, r.Step,
		string(r.About),
	}
	for i, cell := range cells {
		cells[i] = textCell(cell)
	}
	return l.out.Write(cells)
}

func (l csvListing) flush() error {
	l.out.Flush()
	return l.out.Error()
}

// formula is where a spreadsheet could see one begin. In many languages it
// splits cells at a semicolon, and in some it takes the full-width signs.
var formula = regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`)

// textCell keeps anyone's text on one line, and from being run.
func textCell(text string) string { return formula.ReplaceAllString(terminal.Plain(text), "$1'$2") }
