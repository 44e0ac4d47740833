package command

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/server"
	"github.com/postern-mcp/postern/internal/server/telemetry/export"
)

func newDev() *cobra.Command {
	var opts dev.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Serve a catalog on loopback, with login, Redis and audit built in",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			// In a terminal, SIGHUP says that its window has closed.
			var hangups server.Hangups
			if !terminal.Is(cmd.ErrOrStderr()) && !terminal.Is(cmd.OutOrStdout()) {
				hangups = server.CatchHangups()
			}
			opts.Logger = terminal.Logger(cmd.ErrOrStderr(), slog.LevelInfo)
			flush, err := export.Start(ctx, "postern-dev", opts.Logger)
			if err != nil {
				return err
			}
			defer flush()
			stack, err := dev.Start(ctx, opts)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, stack.Close()) }()
			if !asJSON {
				stack.Guide(terminal.NewPrinter(cmd.OutOrStdout()))
			} else if err := printJSON(cmd, stack); err != nil {
				return err
			}
			go hangups.Reload(ctx, stack.Reload)
			return stack.Wait(ctx)
		}),
	}
	catalogFlag(cmd, &opts.Catalog)
	callerFlags(cmd, &opts.As)
	listenFlag(cmd, &opts.Listen)
	tasksFlag(cmd, &opts.Tasks)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func tasksFlag(cmd *cobra.Command, on *bool) {
	cmd.Flags().BoolVar(on, "tasks", false, "let clients follow a call that needs approval as an MCP task")
}

func listenFlag(cmd *cobra.Command, address *dev.Address) {
	cmd.Flags().Var(address, "listen", "a loopback address (default "+dev.DefaultAddress+", else a free port)")
}
