package command

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/chain"
)

type search struct {
	catalog       string
	filter        audit.Filter
	asJSON, asCSV bool
}

func newAuditSearch() *cobra.Command {
	var s search
	cmd := &cobra.Command{
		Use:     "search",
		Short:   "Find records in the audit chain",
		Example: "  postern audit search --caller ana@example.com --status failed --since 7d",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return s.check(cmd) },
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return s.run(cmd) }),
	}
	catalogFlag(cmd, &s.catalog)
	flags, f := cmd.Flags(), &s.filter
	flags.StringVar(&f.Caller, "caller", "", "the caller's subject or email `ADDRESS`")
	flags.Var(about{&f.About}, "about", "whom the call was for, as in customer=42")
	flags.StringVar(&f.Client, "client", "", "the `ID` of the caller's client")
	flags.StringVar(&f.Code, "code", "", "an error's `CODE`, such as forbidden")
	flags.StringVar(&f.Tool, "tool", "", "the tool's full `NAME`")
	flags.StringVar(&f.Status, "status", "", "a `STATUS`, such as succeeded, failed, unknown, partly_done, undone, step_failed or refused")
	flags.StringVar((*string)(&f.Event), "event", "", "an `EVENT`, such as intent, outcome, resolved or undo")
	flags.StringVar(&f.OperationID, "operation", "", "an operation's `ID`")
	flags.Var(moment{&f.Since}, "since", "from this time on: RFC 3339, a date, or a duration ago such as 36h or 7d")
	flags.Var(moment{&f.Until}, "until", "before this time")
	flags.Int64Var(&f.AfterSeq, "after-seq", 0, "only records after number `N`")
	flags.Int64Var(&f.BeforeSeq, "before-seq", 0, "only records before number `N`")
	flags.IntVar(&f.Limit, "limit", 50, "print at most `N` records; 0 prints all")
	flags.BoolVar(&f.OldestFirst, "oldest-first", false, "begin with the oldest record, and not the newest")
	flags.BoolVar(&s.asJSON, "json", false, "print each record as one line of JSON")
	flags.BoolVar(&s.asCSV, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func (s search) check(cmd *cobra.Command) error {
	events := []audit.Event{
		audit.Intent, audit.Outcome, audit.Replayed, audit.Refused, audit.Approval, audit.Resolved, audit.Undo,
		audit.Heartbeat, audit.SignedOut, audit.Notified, audit.Pause, audit.Catalog, audit.Checkpoint, audit.Erasure,
	}
	switch f := s.filter; {
	case f.Limit < 0 || f.AfterSeq < 0 || f.BeforeSeq < 0:
		return errors.New("--limit, --after-seq and --before-seq cannot be negative")
	case f.Event != "" && !slices.Contains(events, f.Event):
		return fmt.Errorf("there is no event %q; use one of %v", f.Event, events)
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		return errors.New("--since must be earlier than --until; a date stands for its first moment, in UTC")
	}
	return refuseEmpty(cmd, "caller", "client", "code", "tool", "status", "event", "operation")
}

func (s search) run(cmd *cobra.Command) error {
	c, err := openChain(cmd, s.catalog)
	if err != nil {
		return err
	}
	defer c.Close()
	filter := s.filter
	if filter.Limit > 0 && filter.Limit < math.MaxInt {
		filter.Limit++ // One more tells whether there is a next page.
	}
	out, notes := s.listing(cmd), terminal.NewPrinter(cmd.ErrOrStderr())
	var shown int
	var last int64
	for record, err := range (*chain.Chain)(c).SearchParts(cmd.Context(), filter, out.parts()...) {
		if err != nil {
			return err
		}
		if shown > 0 && shown == s.filter.Limit {
			defer notes.Line("More records match. Add %s for the next ones, or --limit 0 for all.", s.nextPage(last))
			break
		}
		if err := out.add(record); err != nil {
			return err
		}
		shown, last = shown+1, record.Seq
	}
	if shown == 0 {
		notes.Line("No record matches.")
	}
	return out.flush()
}

func (s search) listing(cmd *cobra.Command) listing {
	switch out := cmd.OutOrStdout(); {
	case s.asJSON:
		return jsonListing{bufio.NewWriter(out)}
	case s.asCSV:
		return newCSVListing(out)
	default:
		return &tableListing{printer: terminal.NewPrinter(out)}
	}
}

func (s search) nextPage(last int64) string {
	if s.filter.OldestFirst {
		return fmt.Sprint("--after-seq ", last)
	}
	return fmt.Sprint("--before-seq ", last)
}
