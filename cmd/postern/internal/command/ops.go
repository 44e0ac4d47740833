package command

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/writeserver"
)

func newOpsList() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the operations that are running or unknown",
		Long:  "List the operations that are running or unknown. 'postern audit search' finds settled ones.",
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
		p.Line("No operation is running or unknown.")
		return
	}
	rows := [][]string{{"OPERATION", "STATUS", "BEGAN", "TOOL", "CALLER", "LOCKS"}}
	for _, o := range r.Operations {
		rows = append(rows, []string{o.ID, o.Status, o.Began.Format(time.RFC3339), o.Tool, o.Caller.Subject, strconv.Itoa(o.Locks)})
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
	if r.Result != nil {
		facts = append(facts, []string{"result", string(r.Result)})
	}
	if !r.Deadline.IsZero() {
		facts = append(facts, []string{"deadline", r.Deadline.Format(time.RFC3339)})
	}
	p.Table(facts)
	p.Line("")
	rows := [][]string{{"RECORD", "TIME", "STATUS", "WHY"}}
	for _, o := range r.History {
		why := o.Reason
		if o.Operator != nil {
			why = fmt.Sprintf("decided by %s: %s", cmp.Or(o.Operator.Email, o.Operator.Subject), why)
		}
		rows = append(rows, []string{strconv.FormatInt(o.Seq, 10), o.Time.Format(time.RFC3339), o.Status, why})
	}
	p.Table(rows)
	if r.Status == "unknown" {
		p.Line("\nLook at the backend, then record what you found:\n  postern ops resolve %s --as succeeded|failed --reason TEXT --seen %d", r.ID, r.Seq)
	}
}
