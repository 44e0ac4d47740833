package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// tour is what the stops share.
type tour struct {
	terminal.Printer
	stack       *dev.Stack
	company     *company
	read, write connection

	// reference marks this run's payment, so that a folder can be toured again.
	reference string
	started   time.Time
	// invoice is the one to pay, which the first stop finds.
	invoice item

	// customer is the one to refund, and proof shows that they were verified.
	customer customer
	proof    string
	// unattended means that nobody is there to approve, so the tour does.
	unattended bool
	// request is the large refund's, and link its page.
	request, link string
}

// stop shows one thing, and returns an error if it is not so.
type stop struct {
	title string
	visit func(context.Context) error
}

func (t *tour) stops() []stop {
	return []stop{
		{"A list comes shaped for a model", t.shapedList},
		{"Two tools of one name are kept apart", t.namespaces},
		{"A document is read by section", t.documentBySection},
		{"A person can attach a resource, or pick a prompt", t.resourceAndPrompt},
		{"An error says how to fix the call", t.teachingError},
		{"The read server cannot write", t.noWriteOnRead},
		{"A retried payment is taken once", t.retriedPayment},
		{"A refund needs the customer verified", t.verifiedRefund},
		{"A large refund needs a person", t.approvedRefund},
		{"A task of two effects is finished, or undone", t.finishedOrUndone},
		{"Every write is in a signed chain", t.verifiedChain},
	}
}

func newTour(ctx context.Context, p terminal.Printer, stack *dev.Stack, company *company) (t *tour, err error) {
	t = &tour{Printer: p, stack: stack, company: company, reference: "TR-" + rand.Text()[:6], started: time.Now()}
	if t.read, err = connect(ctx, "read", stack.Read.URL, stack.Read.Token); err != nil {
		return nil, err
	}
	if t.write, err = connect(ctx, "write", stack.Write.URL, stack.Write.Token); err != nil {
		return nil, errors.Join(err, t.read.Close())
	}
	return t, nil
}

func (t *tour) close() error { return errors.Join(t.read.Close(), t.write.Close()) }

func (t *tour) give(ctx context.Context) error {
	t.Line("%s  A small billing business behind two MCP servers, as a client sees it.", t.Bold("Postern"))
	for i, stop := range t.stops() {
		t.Heading(fmt.Sprintf("%d. %s", i+1, stop.title))
		if err := stop.visit(ctx); err != nil {
			return fmt.Errorf("the tour failed at %q: %w", stop.title, err)
		}
	}
	return nil
}

// call shows a call and makes it.
func (t *tour) call(ctx context.Context, server connection, name, arguments string) (answer, error) {
	t.sent(server.name, name+" "+arguments)
	return server.call(ctx, name, jsontext.Value(arguments))
}

func (t *tour) sent(server, text string) { t.row(t.Dim(fmt.Sprintf("%5s →", server)), text) }

func (t *tour) got(format string, a ...any) { t.row(t.Dim("      ←"), fmt.Sprintf(format, a...)) }

func (t *tour) refused(code, message string) { t.got("%s %s", t.Yellow(code+":"), message) }

// check shows a fact if it holds, and else ends the tour.
func (t *tour) check(holds bool, format string, a ...any) error {
	fact := fmt.Sprintf(format, a...)
	if !holds {
		return fmt.Errorf("this is not true: %s", fact)
	}
	t.row(t.Green("      ✓"), fact)
	return nil
}

const (
	indent    = "         "
	textWidth = 80 - len(indent)
)

// row writes text after a margin of seven columns, wrapped at spaces.
func (t *tour) row(margin, text string) {
	line := ""
	for word := range strings.SplitSeq(text, " ") {
		if line != "" && utf8.RuneCountInString(line+word) > textWidth {
			t.Line(" %s %s", margin, strings.TrimRight(line, " "))
			margin, line = indent[2:], ""
		}
		line += word + " "
	}
	t.Line(" %s %s", margin, strings.TrimRight(line, " "))
}

func unexpected(a answer) error {
	if a.Error != nil {
		return fmt.Errorf("unexpected answer: %w", a.Error)
	}
	return fmt.Errorf("unexpected answer: status %q, deduplicated %t, %d items", a.Status, a.Deduplicated, len(a.Items))
}
