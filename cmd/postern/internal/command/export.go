package command

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/postern-mcp/postern/internal/text/textfile"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/chain"
)

type exporting struct {
	catalog, cursor string
	feed            chain.FeedOptions
}

func newAuditExport() *cobra.Command {
	var e exporting
	cmd := &cobra.Command{
		Use:     "export [--follow] [--after SEQ | --cursor FILE]",
		Short:   "Print the audit chain as JSON Lines",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "cursor") },
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return e.run(cmd) }),
	}
	catalogFlag(cmd, &e.catalog)
	flags := cmd.Flags()
	flags.BoolVar(&e.feed.Follow, "follow", false, "go on printing batches as they come, until interrupted")
	flags.Func("after", "start after the record `SEQ`; as SEQ:HASH, also check that it is that record", func(text string) (err error) {
		e.feed.After, err = parseAfter(text)
		return err
	})
	flags.StringVar(&e.cursor, "cursor", "", "start after the record that `FILE` names, if it exists, and keep the last one printed there")
	cmd.MarkFlagsMutuallyExclusive("after", "cursor")
	return cmd
}

func parseAfter(text string) (audit.Anchor, error) {
	if strings.Contains(text, ":") {
		return audit.ParseAnchor(text)
	}
	seq, err := strconv.ParseUint(text, 10, 62)
	if err != nil {
		return audit.Anchor{}, errors.New("give the number of the last record that you have, or SEQ:HASH")
	}
	return audit.Anchor{Seq: int64(seq)}, nil
}

func (e exporting) run(cmd *cobra.Command) error {
	opened, err := openChain(cmd, e.catalog)
	if err != nil {
		return err
	}
	defer opened.Close()
	if !e.feed.Follow && !terminal.Is(cmd.OutOrStdout()) { // There, the records are the progress.
		defer terminal.Progress(cmd.ErrOrStderr(), "Exporting")()
	}
	if !e.feed.Follow && e.feed.After.Seq == 0 && e.cursor == "" {
		return opened.Export(cmd.Context(), cmd.OutOrStdout())
	}
	if e.cursor != "" {
		if e.feed.After, err = openCursor(e.cursor); err != nil {
			return err
		}
		e.feed.Written = func(head audit.Anchor) error { return moveCursor(e.cursor, head.String()) }
	}
	signal.Ignore(syscall.SIGPIPE) // A write to a closed pipe then returns.
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	c := (*chain.Chain)(opened)
	c.FollowLogin(func() (string, error) {
		section, err := findChain(e.catalog)
		if err != nil {
			return "", err
		}
		return section.Audit.ResolveStore()
	})
	e.feed.Logger = terminal.Logger(cmd.ErrOrStderr(), slog.LevelInfo)
	if err := c.Feed(ctx, cmd.OutOrStdout(), e.feed); !e.feed.Follow || !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
}

// openCursor also writes the file, so that one which cannot be kept fails before anything is printed.
func openCursor(path string) (audit.Anchor, error) {
	content, err := readSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = []byte("0"), nil
	}
	if err != nil {
		return audit.Anchor{}, err
	}
	text := strings.TrimSpace(textfile.Decode(content))
	after, err := parseAfter(text)
	if err != nil {
		return after, fmt.Errorf("%s is no cursor: %w", path, err)
	}
	return after, moveCursor(path, text)
}

func moveCursor(path, text string) error {
	if err := os.WriteFile(path+".new", []byte(text+"\n"), 0o600); err != nil {
		return fmt.Errorf("keep the cursor: %w", err)
	}
	return os.Rename(path+".new", path)
}
