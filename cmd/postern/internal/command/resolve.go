package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/writeserver"
)

func newOpsResolve() *cobra.Command {
	var file, as string
	var by operator
	var seen int64
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "resolve OPERATION --as succeeded|failed|undone --reason TEXT",
		Short: "Settle an unknown outcome, or close a task that is partly done",
		Long: "Settle an unknown outcome, after looking at the backend. This frees its locks.\n" +
			"As failed, it also lets the same call run again, so be sure that it had no effect.\n" +
			"For a write that Postern may send again, --as failed needs --seen.\n\n" +
			"In a task that is unknown, this settles the one step that is, and a write server goes on from there.\n" +
			"A task that is partly done is closed as succeeded or undone, once you have made it so by hand.",
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if as != "succeeded" && as != "failed" && as != "undone" {
				return errors.New("say what you found, with --as succeeded or --as failed, or --as undone for a task that is partly done")
			}
			return by.check("say how you know, with --reason")
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			err := withWriteOptions(cmd, file, func(options writeserver.Options) error {
				return writeserver.Resolve(cmd.Context(), options, writeserver.Decision{OperationID: args[0], Status: as, Reason: by.reason, Seen: seen, Operator: by.caller()})
			})
			if err != nil {
				return err
			}
			report := resolveReport{ID: args[0], Status: as}
			if err := report.learnStep(cmd, file); err != nil {
				return fmt.Errorf("the decision is recorded, but %s cannot be read now: %w", args[0], err)
			}
			return deliver(cmd, report, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().StringVar(&as, "as", "", "succeeded if the write took effect, failed if it did not, undone if you took back a task that was partly done")
	by.addFlags(cmd, "what you saw, for the audit chain")
	cmd.Flags().Int64Var(&seen, "seen", 0, "the newest record `SEQ` that 'postern ops show' gave before you looked")
	return cmd
}

type resolveReport struct {
	ID     string `json:"operation_id"`
	Status string `json:"status"`
	// Step is set if the decision was about one step of a task. Status is then the step's, and Task the whole task's.
	Step string `json:"step,omitzero"`
	Task string `json:"task_status,omitzero"`
}

func (r *resolveReport) learnStep(cmd *cobra.Command, file string) error {
	chain, err := openChain(cmd, file)
	if err != nil {
		return err
	}
	defer chain.Close()
	history, err := writeserver.OperationHistory(cmd.Context(), chain, r.ID)
	for _, o := range slices.Backward(history) {
		if o.Event != audit.Resolved {
			continue
		}
		if r.Step = o.Step; r.Step != "" {
			r.Task = history[len(history)-1].Status
		}
		break
	}
	return err
}

func (resolveReport) fine() bool { return true }

func (r resolveReport) print(p terminal.Printer) {
	if r.Step == "" {
		p.Line("%s is settled as %s.", r.ID, r.Status)
		return
	}
	p.Line("In %s, %q is settled as %s. The task is now %s; 'postern ops show' follows it.", r.ID, r.Step, r.Status, r.Task)
}
