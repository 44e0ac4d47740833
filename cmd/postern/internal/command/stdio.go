package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/stdio"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

func newStdio() *cobra.Command {
	var file string
	opts := dev.SessionOptions{Sides: []config.Side{config.ReadSide}}
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Serve the read tools over standard input and output, to one local user",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilInterrupted(cmd.Context())
			defer stop()
			c, err := catalog.Load(catalog.Source{File: file})
			if err != nil {
				return err
			}
			opts.Tools, opts.Logger = namesOf(c.ReadTools()), terminal.Logger(cmd.ErrOrStderr(), slog.LevelInfo)
			session, err := dev.Open(ctx, c, opts)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, session.Close()) }()
			if !session.Serves(config.ReadSide) {
				return fmt.Errorf("%s has no read tool, and stdio serves no other; try write tools with 'postern dev' or 'postern call'", file)
			}
			post := func(ctx context.Context, header http.Header, message []byte) []byte {
				return session.Post(ctx, config.ReadSide, header, message)
			}
			return stdio.Server{Post: post, LineBytes: c.Limits.RequestBytes}.Serve(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
		}),
	}
	catalogFlag(cmd, &file)
	callerFlags(cmd, &opts.As)
	return cmd
}
