package command

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/writeserver"
)

func newOpsList() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the operations that are running, unknown or partly done",
		Long:  "List the operations that are running, unknown or partly done. 'postern audit search' finds settled ones.",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			chain, err := openChain(cmd, file)
			if err != nil {
				return err
			}
			defer chain.Close()
			done := terminal.Progress(cmd.ErrOrStderr(), "Searching")
			open, err := writeserver.OpenOperations(cmd.Context(), chain)
			if done(); err != nil {
				return err
			}
			return deliver(cmd, opsListReport{Operations: open}, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type opsListReport struct {
	Operations []writeserver.Operation `json:"operations"`
}

func (opsListReport) fine() bool { return true }

func (r opsListReport) print(p terminal.Printer) {
	if len(r.Operations) == 0 {
		p.Line("No operation is running, unknown or partly done.")
		return
	}
	rows := [][]string{{"OPERATION", "STATUS", "BEGAN", "TOOL", "CALLER", "LOCKS", "STEP"}}
	for _, o := range r.Operations {
		step := cmp.Or(o.Stopped, strings.TrimSpace(o.Step+" "+o.StepStatus))
		rows = append(rows, []string{o.ID, o.Status, o.Began.Format(time.RFC3339), o.Tool, o.Caller.Subject, strconv.Itoa(o.Locks), step})
	}
	p.Table(rows)
}

func newOpsShow() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show OPERATION",
		Short: "Show one operation, and how it came to its status",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			chain, err := openChain(cmd, file)
			if err != nil {
				return err
			}
			defer chain.Close()
			history, err := writeserver.OperationHistory(cmd.Context(), chain, args[0])
			if err != nil {
				return err
			}
			return deliver(cmd, opsShowReport{Operation: history[len(history)-1], History: history}, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type opsShowReport struct {
	writeserver.Operation
	History []writeserver.Operation `json:"history"`
}

func (opsShowReport) fine() bool { return true }

func (r opsShowReport) print(p terminal.Printer) {
	facts := [][]string{
		{"operation", r.ID}, {"status", r.Status}, {"tool", r.Tool},
		{"caller", r.Caller.Subject + " at " + r.Caller.Issuer}, {"arguments", string(r.Arguments)},
	}
	if r.Erased {
		facts = append(facts[:3], []string{"erased", "its caller, arguments, result and reasons"})
	}
	if r.Result != nil {
		facts = append(facts, []string{"result", string(r.Result)})
	}
	if !r.Deadline.IsZero() {
		facts = append(facts, []string{"deadline", r.Deadline.Format(time.RFC3339)})
	}
	if r.Stopped != "" {
		facts = append(facts, []string{"stopped", r.Stopped})
	}
	p.Table(facts)
	if r.Steps != nil {
		p.Line("")
		printSteps(p, r.Operation)
	}
	p.Line("")
	rows := [][]string{{"RECORD", "TIME", "STATUS", "WHY"}}
	for _, o := range r.History {
		rows = append(rows, []string{strconv.FormatInt(o.Seq, 10), o.Time.Format(time.RFC3339), o.Status, happening(o)})
	}
	p.Table(rows)
	printAdvice(p, r.Operation)
}

// happening says what one record of an operation adds to those before it.
func happening(o writeserver.Operation) string {
	var parts []string
	if o.Step != "" {
		parts = append(parts, o.Step+" "+o.StepStatus)
	}
	if o.Operator != nil {
		deed := "decided by "
		if o.Event == audit.Undo {
			deed = "undo asked for by "
		}
		parts = append(parts, deed+cmp.Or(o.Operator.Email, o.Operator.Subject))
	}
	if o.Reason != "" {
		parts = append(parts, o.Reason)
	}
	return strings.Join(parts, ": ")
}

func printSteps(p terminal.Printer, o writeserver.Operation) {
	rows := [][]string{{"STEP", "STATUS", "HAS UNDO"}}
	for _, s := range o.Steps {
		rows = append(rows, []string{s.Name, s.Status, map[bool]string{true: "yes", false: "no"}[s.Undoable]})
	}
	p.Table(rows)
	if o.Event == audit.Resolved && o.Step == "" {
		p.Line("An operator closed it by hand. The steps show only what Postern did.")
	}
}

// printAdvice says what an operator can do about an operation that waits for one.
func printAdvice(p terminal.Printer, o writeserver.Operation) {
	switch o.Status {
	case "unknown":
		what := "what you found"
		if o.UnknownStep != "" {
			what = fmt.Sprintf("whether %q took effect", o.UnknownStep)
		}
		p.Line("\nLook at the backend, then record %s:\n  postern ops resolve %s --as succeeded|failed --reason TEXT --seen %d", what, o.ID, o.Seq)
	case "partly_done":
		p.Line("")
		if names := withoutUndo(o); names != nil {
			p.Line("These steps stand, and have no undo: %s.", strings.Join(names, ", "))
		}
		if o.Undoable {
			p.Line("To run the undos that are left:\n  postern ops undo %s --reason TEXT", o.ID)
		}
		p.Line("Once you have finished it or taken it back by hand, close it:\n  postern ops resolve %s --as succeeded|undone --reason TEXT --seen %d", o.ID, o.Seq)
	}
}

// withoutUndo names the steps that stand, and that only a person can take back.
func withoutUndo(o writeserver.Operation) (names []string) {
	for _, s := range o.Steps {
		if s.Stands() && !s.Undoable {
			names = append(names, s.Name)
		}
	}
	return names
}
