package command

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func newCall() *cobra.Command {
	var file string
	var asJSON bool
	var how callOptions
	var arguments value.Object
	cmd := &cobra.Command{
		Use:   "call TOOL [name=value]…",
		Short: "Call one tool as a model would",
		Long: "Call one tool as a model would. A write tool really writes, unless you add --dry-run.\n\n" +
			"A value is read by its argument's type, and an array or an object is written as JSON.\n" +
			"name:=JSON sends exactly that JSON, for an argument that takes text and other types too.",
		Example: "  postern call billing_find_invoices customer=Acme limit=5\n  postern call shop_tag_order order_id=7 'tags=[\"gift\"]'",
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return errors.New("name the tool to call; 'postern tools' lists them")
			}
			arguments, err = parseArguments(args[1:])
			return err
		},
		ValidArgsFunction: completeCall(&file),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			c, err := catalog.Load(catalog.Source{File: file})
			if err != nil {
				return err
			}
			answer, err := callTool(cmd, c, how, args[0], arguments)
			if err != nil {
				return err
			}
			return showAnswer(cmd, answer, nextStep(c, args[0], cmp.Or(how.as.Subject, dev.DefaultSubject), answer.Error), asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	callerFlags(cmd, &how.as)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVarP(&how.verbose, "verbose", "v", false, "show each request to a backend and its reply, with secrets hidden")
	cmd.Flags().BoolVar(&how.dryRun, "dry-run", false, "show a write's gates and what it would send, and change nothing")
	return cmd
}

type callOptions struct {
	as              tool.Caller
	verbose, dryRun bool
}

func callTool(cmd *cobra.Command, c *catalog.Catalog, how callOptions, name string, arguments value.Object) (dev.Answer, error) {
	if err := checkToolName(c, name); err != nil {
		return dev.Answer{}, err
	}
	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	t := c.Tool(name)
	if how.dryRun && (t == nil || t.ReadOnly) {
		return dev.Answer{}, fmt.Errorf("--dry-run is for the catalog's write tools; to see what %s asks, use --verbose", name)
	}
	if how.verbose {
		ctx = engine.Watching(ctx, showExchanges(ctx, t, terminal.NewPrinter(cmd.ErrOrStderr())))
	} else if t == nil || !t.AskUser { // A spinner would draw over the question.
		defer terminal.Progress(cmd.ErrOrStderr(), "Calling "+name)()
	}
	if t != nil && t.ReadOnly { // A write's chain is told of the whole catalog.
		var err error
		if c, err = c.Excerpt(name); err != nil {
			return dev.Answer{}, err
		}
	}
	session, err := dev.Open(ctx, c, dev.SessionOptions{Sides: []config.Side{dev.SideOf(c, name)}, Tools: []string{name}, As: how.as, DryRun: how.dryRun, Logger: warnings(cmd)})
	if err != nil {
		return dev.Answer{}, err
	}
	answer, err := session.Call(ctx, name, arguments, userAt(ctx, cmd))
	if closeErr := session.Close(); closeErr != nil {
		// A write has happened all the same, so its answer must be shown.
		warnings(cmd).Warn("the servers did not close cleanly", "error", closeErr)
	}
	return answer, err
}

// userAt asks on standard error, and reads the answer from standard input.
func userAt(ctx context.Context, cmd *cobra.Command) dev.User {
	lines := bufio.NewScanner(cmd.InOrStdin())
	return func(question string) tool.Answer {
		terminal.NewPrinter(cmd.ErrOrStderr()).Line("%s\n\nType yes to run it:", question)
		read := make(chan bool, 1)
		go func() { read <- lines.Scan() }() // Ctrl-C cannot end a read.
		select {
		case <-ctx.Done():
			return tool.Cancel
		case answered := <-read:
			if !answered {
				return tool.Cancel
			}
		}
		if word := strings.ToLower(strings.TrimSpace(lines.Text())); word == "yes" || word == "y" {
			return tool.Accept
		}
		return tool.Decline
	}
}

// showAnswer keeps standard output to what a model sees.
func showAnswer(cmd *cobra.Command, answer dev.Answer, next string, asJSON bool) error {
	out, notes := terminal.NewPrinter(cmd.OutOrStdout()), terminal.NewPrinter(cmd.ErrOrStderr())
	switch {
	case asJSON:
		out.Line("%s", answer.Seen)
	case terminal.Is(cmd.OutOrStdout()):
		out.Line("%s", plainLines(indented(answer.Seen), ""))
	default:
		out.Line("%s", indented(answer.Seen))
	}
	if answer.Cause != "" {
		notes.Line("%s %s", notes.Yellow("Cause:"), terminal.Plain(answer.Cause))
	}
	if next != "" {
		notes.Line("%s %s", notes.Yellow("Next:"), next)
	}
	if out.Err() != nil {
		return fmt.Errorf("the call was made, but its answer is lost: %w", out.Err())
	}
	if answer.Error != nil {
		return errReported
	}
	return nil
}

// nextStep says in the command line's terms what an error tells a model to do.
func nextStep(c *catalog.Catalog, name, subject string, e *tool.Error) string {
	if e == nil {
		return ""
	}
	file := terminal.ShellWord(c.File)
	switch t := c.Tool(name); {
	case e.Code == tool.ConfirmationRequired:
		var details struct {
			Confirmation string `json:"confirmation"`
		}
		_ = json.Unmarshal(e.Details, &details) // The server wrote them.
		return "run the same command with confirmation=" + details.Confirmation
	case e.Code == tool.PrerequisiteRequired && t != nil && t.Requires != nil:
		return fmt.Sprintf("call %s as the same caller, and add proof=… from its result", strings.Join(t.Requires.Provers, " or "))
	case e.Code == tool.ApprovalRequired:
		return fmt.Sprintf("start 'postern dev -c %s' if it is not running, open the link and approve, which runs the write", file)
	case e.Code == tool.ConnectionRequired:
		return fmt.Sprintf("start 'postern dev -c %s', open the link and sign in as %s, and run the same command again", file, terminal.Plain(subject))
	case e.Code == tool.DuplicateSuspected && e.OperationID != "":
		return "to do it once more, add repeat_of=" + e.OperationID
	case e.Code == tool.OutcomeUnknown:
		return fmt.Sprintf("find out at the backend, then run 'postern ops resolve %s -c %s --as succeeded|failed --reason TEXT'", e.OperationID, file)
	default:
		return ""
	}
}
