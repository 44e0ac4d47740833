// Package command is postern's command line.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/version"
)

// The exit statuses.
const (
	exitFine    = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command that has printed its own finding.
var errReported = errors.New("reported")

// failure is the error of a command that ran. Any other is one of usage.
type failure struct{ error }

// Run runs one command line, and returns its exit status. A command that
// serves does so until ctx ends or the process is interrupted.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitFine
	}

	p := terminal.NewPrinter(stderr)
	failed, ran := errors.AsType[failure](err)
	if !ran {
		p.Line("postern: %v\nRun '%s --help' for usage.", err, cmd.CommandPath())
		return exitUsage
	}
	if problems, ok := errors.AsType[catalog.Problems](failed.error); ok {
		p.Line("%v", problems) // Editors follow a line that starts with its place.
	} else if !errors.Is(failed.error, errReported) {
		p.Line("postern: %v", failed.error)
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "postern",
		Short: "Check, run and audit a catalog of MCP tools",
		Long: "Postern serves a YAML catalog of tools from two MCP servers: one that can only read,\n" +
			"and one where each write runs at most once and is recorded. Start with 'postern demo'.",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newDemo(), newDev(), newCheck(), newImport(), newKeygen(), newDeploy(), newSchema(),
		newInit(), newTools(), newCall(), newTest(), newStdio(),
		group("audit", "Export, search, verify, prune and erase from the audit chain", newAuditExport(), newAuditSearch(), newAuditVerify(), newAuditPrune(), newAuditErase()),
		group("ddl", "Print the SQL that creates Postern's tables", newDDLAudit(), newDDLReceipts()),
		group("ops", "See operations, settle unknown ones, undo writes, pause them, and sign people out", newOpsList(), newOpsShow(), newOpsResolve(), newOpsUndo(),
			newOpsPause(), newOpsResume(), newOpsPauses(), newOpsSignOut()),
	)
	return root
}

// group holds commands. Left to cobra, a misspelled one would print help and
// exit 0, and a script would take that for a chain that verified.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return fmt.Errorf("%s needs a command", name) },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// action marks the errors of a command's work as failures.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// printJSON prints one line. Scripts read it, so it keeps the conventions of encoding/json, such as null for no list.
func printJSON(cmd *cobra.Command, v any) error {
	line, err := json.Marshal(v, jsonv1.DefaultOptionsV1())
	if err == nil {
		_, err = cmd.OutOrStdout().Write(append(line, '\n'))
	}
	return err
}

// report is what a command found.
type report interface {
	print(terminal.Printer)
	fine() bool
}

// deliver prints a report, and fails the command unless it is fine.
func deliver(cmd *cobra.Command, r report, asJSON bool) error {
	p := terminal.NewPrinter(cmd.OutOrStdout())
	if !asJSON {
		r.print(p)
	} else if err := printJSON(cmd, r); err != nil {
		return err
	}
	if p.Err() == nil && !r.fine() {
		return errReported
	}
	return p.Err()
}

// warnings is the log of a command that prints its own answer.
func warnings(cmd *cobra.Command) *slog.Logger {
	return terminal.Logger(cmd.ErrOrStderr(), slog.LevelWarn)
}

// untilInterrupted ends on the first signal, so that the command can drain. A
// second one ends the process.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
