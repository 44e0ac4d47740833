package command

import (
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/demo"
)

func newDemo() *cobra.Command {
	var opts demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Tour a sample billing company, then keep serving it",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			opts.Out, opts.Log = cmd.OutOrStdout(), cmd.ErrOrStderr()
			return demo.Run(ctx, opts)
		}),
	}
	cmd.Flags().StringVar(&opts.Dir, "dir", "", "keep the catalog, the database and the chain in `DIR`")
	cmd.Flags().BoolVar(&opts.Once, "once", false, "exit after the tour")
	listenFlag(cmd, &opts.Listen)
	tasksFlag(cmd, &opts.Tasks)
	return cmd
}
