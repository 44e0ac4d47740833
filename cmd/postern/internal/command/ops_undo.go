package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/writeserver"
)

const (
	undoPoll = 200 * time.Millisecond
	// undoPickUp is longer than a write server takes between two searches for work.
	undoPickUp = 15 * time.Second
)

type undo struct {
	catalog, id string
	by          operator
	wait        time.Duration
	asJSON      bool
}

func newOpsUndo() *cobra.Command {
	var u undo
	cmd := &cobra.Command{
		Use:   "undo OPERATION --reason TEXT",
		Short: "Take back a write that succeeded, or a task that is partly done",
		Long: "Take back a write that succeeded, or a task that is partly done. This records the undo, and waits\n" +
			"while a write server runs the tool's undo steps, last first. It exits with 0 only if the write ends undone.\n" +
			"Interrupting it ends only the wait. Run it again to wait some more.",
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if u.wait < 0 {
				return errors.New("--wait cannot be negative")
			}
			return u.by.check("say why, with --reason")
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			u.id = args[0]
			return u.run(cmd)
		}),
	}
	catalogFlag(cmd, &u.catalog)
	jsonFlag(cmd, &u.asJSON)
	u.by.addFlags(cmd, "why it is undone, for the audit chain")
	cmd.Flags().DurationVar(&u.wait, "wait", time.Minute, "how long to wait for the end")
	return cmd
}

func (u undo) run(cmd *cobra.Command) error {
	chain, err := openChain(cmd, u.catalog)
	if err != nil {
		return err
	}
	defer chain.Close()
	history, err := writeserver.OperationHistory(cmd.Context(), chain, u.id)
	if err != nil {
		return err
	}
	notes := terminal.NewPrinter(cmd.ErrOrStderr())
	if isBeingUndone(history) {
		notes.Line("An undo of %s is already recorded, so this only waits for it.", u.id)
	} else if err := u.record(cmd); err != nil {
		return err
	} else {
		notes.Line("The undo is recorded. Waiting for a write server to carry it out; it is safe to interrupt this.")
	}
	report, err := u.follow(cmd.Context(), chain, history[len(history)-1].Seq, notes)
	if err != nil {
		return fmt.Errorf("the undo is recorded, but %s cannot be read now: %w", u.id, err)
	}
	if report.Status == "running" {
		pauses, _ := writeserver.Pauses(cmd.Context(), chain) // They only add a line of advice.
		report.mayBeHeld = len(pauses) > 0
	}
	return deliver(cmd, report, u.asJSON)
}

// isBeingUndone reports whether an operator's undo has yet to come to rest.
func isBeingUndone(history []writeserver.Operation) bool {
	return history[len(history)-1].Status == "running" && slices.ContainsFunc(history, func(o writeserver.Operation) bool { return o.Event == audit.Undo })
}

func (u undo) record(cmd *cobra.Command) error {
	return withWriteOptions(cmd, u.catalog, func(options writeserver.Options) error {
		return writeserver.Undo(cmd.Context(), options, u.id, u.by.reason, u.by.caller())
	})
}

// follow prints each record after the given one, until the operation is at rest or the wait is over.
func (u undo) follow(ctx context.Context, chain *audit.Chain, after int64, notes terminal.Printer) (undoReport, error) {
	waiting, stop := untilInterrupted(ctx)
	defer stop()
	waiting, cancel := context.WithTimeout(waiting, u.wait)
	defer cancel()
	for began, warned := time.Now(), false; ; {
		// Each look is finished, so that the report is of how things stand. The store bounds it.
		history, err := writeserver.OperationHistory(context.WithoutCancel(ctx), chain, u.id)
		if err != nil {
			return undoReport{}, err
		}
		for _, o := range history {
			if o.Seq > after && o.Step != "" {
				notes.Line("%s", terminal.Plain(happening(o)))
			}
		}
		report := undoReport{Operation: history[len(history)-1]}
		if after = report.Seq; report.Status != "running" || waiting.Err() != nil {
			return report, nil
		}
		if report.Event == audit.Undo && time.Since(began) > undoPickUp && !warned {
			notes.Line("No write server has taken it up yet. Is one running that serves %s, and is no pause in the way?", report.Tool)
			warned = true
		}
		wait.For(waiting, undoPoll)
	}
}

type undoReport struct {
	writeserver.Operation
	mayBeHeld bool
}

func (r undoReport) fine() bool { return r.Status == "undone" }

func (r undoReport) print(p terminal.Printer) {
	printSteps(p, r.Operation)
	switch p.Line(""); {
	case r.fine():
		p.Line("%s is undone.", r.ID)
	case r.mayBeHeld:
		p.Line("%s is not undone yet. The undo stays recorded, and waits for any pause that covers the write;\n"+
			"'postern ops pauses' lists them. A write server then runs it.", r.ID)
	case r.Event == audit.Undo:
		p.Line("%s is not undone yet: no write server has taken the undo up. It stays recorded, and runs\n"+
			"within seconds once %s is served by a write server, or by 'postern dev'.", r.ID, r.Tool)
	case r.Status == "running":
		p.Line("%s is not undone yet. The undo goes on for as long as a write server runs; 'postern ops show' follows it.", r.ID)
	case r.Stopped != "":
		p.Line("%s is not undone, but %s: %s.", r.ID, r.Status, r.Stopped)
	default:
		p.Line("%s is not undone, but %s.", r.ID, r.Status)
	}
	printAdvice(p, r.Operation)
}
