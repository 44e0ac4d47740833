package command

import (
	"errors"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/writeserver"
)

// cliIssuer stands where a provider would: a name given on the command line is not verified.
const cliIssuer = "cli"

func newOpsResolve() *cobra.Command {
	var file, as, reason, by string
	var seen int64
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "resolve OPERATION --as succeeded|failed --reason TEXT",
		Short: "Settle an unknown outcome, after looking at the backend",
		Long: "Settle an unknown outcome, after looking at the backend. This frees its locks.\n" +
			"As failed, it also lets the same call run again, so be sure that it had no effect.\n" +
			"For a write that Postern may send again, --as failed needs --seen.",
		Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			switch {
			case as != "succeeded" && as != "failed":
				return errors.New("say what you found, with --as succeeded or --as failed")
			case strings.TrimSpace(reason) == "":
				return errors.New("say how you know, with --reason")
			case strings.TrimSpace(by) == "":
				return errors.New("say who you are, with --by")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			options, release, err := writeOptions(file)
			if err != nil {
				return err
			}
			defer release()
			options.Logger = warnings(cmd)
			err = writeserver.Resolve(cmd.Context(), options, writeserver.Decision{
				OperationID: args[0], Status: as, Reason: reason, Seen: seen, Operator: audit.Caller{Issuer: cliIssuer, Subject: by},
			})
			if err != nil {
				return err
			}
			return deliver(cmd, resolveReport{ID: args[0], Status: as}, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().StringVar(&as, "as", "", "succeeded if the write took effect, failed if it did not")
	cmd.Flags().StringVar(&reason, "reason", "", "what you saw, for the audit chain")
	cmd.Flags().Int64Var(&seen, "seen", 0, "the newest record `SEQ` that 'postern ops show' gave before you looked")
	cmd.Flags().StringVar(&by, "by", loginName(), "your `NAME`, for the audit chain")
	return cmd
}

// writeOptions leads to the catalog's own stores, or else to those that dev keeps for it.
func writeOptions(file string) (options writeserver.Options, release func(), err error) {
	options.Catalog = file
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil || c.Write != nil {
		return options, func() {}, err
	}
	options.Overrides, release, err = dev.WriteSection(file)
	return options, release, err
}

func loginName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}

type resolveReport struct {
	ID     string `json:"operation_id"`
	Status string `json:"status"`
}

func (resolveReport) fine() bool { return true }

func (r resolveReport) print(p terminal.Printer) { p.Line("%s is settled as %s.", r.ID, r.Status) }
