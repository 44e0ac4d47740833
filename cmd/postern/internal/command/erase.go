package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/writeserver"
)

func newAuditErase() *cobra.Command {
	var p pruning
	e := writeserver.Erasure{By: audit.Caller{Issuer: cliIssuer}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "erase (--about NAME=VALUE | --caller ADDRESS) --reason TEXT",
		Short: "Remove one person's data from the audit chain and Redis",
		Long: "Remove the caller, arguments, results and reasons from one customer's or one caller's records, for good.\n" +
			"The chain still verifies, and no write can repeat. It may be interrupted and run again.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // Cobra's own error would quote it, and it may hold a password.
				return errors.New("erase takes only flags; put a --reason of several words in quotes")
			}
			return nil
		},
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(e.Reason) == "" {
				return errors.New("say why, with --reason, and without naming the person")
			}
			return refuseEmpty(cmd, "caller", "store", "by")
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			report, err := erase(cmd, p, e)
			if err != nil {
				return err
			}
			return deliver(cmd, eraseReport{DryRun: e.DryRun, ErasureReport: report, ofCaller: e.Caller != ""}, asJSON)
		}),
	}
	catalogFlag(cmd, &p.catalog)
	jsonFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.Var(about{&e.About}, "about", "the customer, as in customer=42")
	flags.StringVar(&e.Caller, "caller", "", "the caller's subject or email `ADDRESS`")
	flags.StringVar(&e.Reason, "reason", "", "why, for the audit chain; it must not name the person")
	flags.StringVar(&e.By.Subject, "by", loginName(), "your `NAME`, for the audit chain")
	flags.BoolVar(&e.DryRun, "dry-run", false, "say what would be erased, and change nothing")
	flags.StringVar(&p.store, "store", "", "the store's `URL` with a login that may DELETE (default $"+pruneStoreVariable+", or else the catalog's)")
	cmd.MarkFlagsOneRequired("about", "caller")
	cmd.MarkFlagsMutuallyExclusive("about", "caller")
	return cmd
}

// erase opens the chain as a prune does.
func erase(cmd *cobra.Command, p pruning, e writeserver.Erasure) (none writeserver.ErasureReport, _ error) {
	c, err := catalog.Load(catalog.Source{File: p.catalog})
	if err != nil {
		return none, err
	}
	store, err := p.chainOptions(cmd, c)
	if err != nil {
		return none, err
	}
	chain, err := openExisting(cmd.Context(), store, e.DryRun)
	if err != nil {
		return none, err
	}
	defer chain.Close()
	options, release, err := writeOptions(p.catalog)
	if err != nil {
		return none, err
	}
	defer release()
	options.Logger = warnings(cmd)
	defer terminal.Progress(cmd.ErrOrStderr(), "Erasing")()
	return writeserver.Erase(cmd.Context(), options, chain, e)
}

type eraseReport struct {
	DryRun bool `json:"dry_run"`
	writeserver.ErasureReport
	ofCaller bool
}

// fine is false if records were found that stay, so that no script takes the person for erased.
func (r eraseReport) fine() bool {
	return len(r.OpenOperations)+len(r.WaitingRequests) == 0 && r.Format1 == 0
}

func (r eraseReport) print(p terminal.Printer) {
	switch what := terminal.Count(r.Records, "record") + ", with " + terminal.Count(r.Operations, "write"); {
	case r.Records == 0 && r.fine():
		p.Line("No record matches. Check the spelling, unless they are already erased.")
	case r.Records == 0:
		p.Line("Nothing can be erased now.")
	case r.DryRun:
		p.Line("Would erase %s among them.", what)
	default:
		p.Line("%s %s among them.", p.Green("Erased"), what)
	}
	for _, id := range r.OpenOperations {
		p.Line("Not erased: the operation %s is running, unknown or partly done. Run this again once it is settled.", id)
	}
	for _, id := range r.WaitingRequests {
		p.Line("Not erased: the request %s waits, or is approved and has not run. Run this again once it has ended.", id)
	}
	if r.Format1 > 0 {
		p.Line("Not erased: %s in format 1, which only a prune can remove.", terminal.Count(r.Format1, "record"))
	}
	if r.Format1Unsearched {
		p.Line("The oldest records are in format 1. They have no `about`, so they were not searched, and only a prune can remove them.")
	}
	if r.ofCaller {
		p.Line("Where this person decided a request or an operation, their name is signed, and stays until a prune.")
	}
}
