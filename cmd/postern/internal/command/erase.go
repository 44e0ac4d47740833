package command

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/writeserver"
)

func newAuditErase() *cobra.Command {
	var file, store string
	var by operator
	var e writeserver.Erasure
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
			e.Reason, e.By = by.reason, by.caller()
			return cmp.Or(refuseEmpty(cmd, "caller", "store", "by"), by.check("say why, with --reason, and without naming the person"))
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			report, err := erase(cmd, file, store, e)
			if err != nil {
				return err
			}
			return deliver(cmd, eraseReport{DryRun: e.DryRun, ErasureReport: report, ofCaller: e.Caller != ""}, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	flags := cmd.Flags()
	flags.Var(about{&e.About}, "about", "the customer, as in customer=42")
	flags.StringVar(&e.Caller, "caller", "", "the caller's subject or email `ADDRESS`")
	by.addFlags(cmd, "why, for the audit chain; it must not name the person")
	flags.BoolVar(&e.DryRun, "dry-run", false, "say what would be erased, and change nothing")
	storeFlag(cmd, &store)
	cmd.MarkFlagsOneRequired("about", "caller")
	cmd.MarkFlagsMutuallyExclusive("about", "caller")
	return cmd
}

func erase(cmd *cobra.Command, file, store string, e writeserver.Erasure) (report writeserver.ErasureReport, _ error) {
	section, err := findChain(file)
	if err != nil {
		return report, err
	}
	chain, err := section.deleting(store).open(cmd, e.DryRun)
	if err != nil {
		return report, err
	}
	defer chain.Close()
	defer terminal.Progress(cmd.ErrOrStderr(), "Erasing")()
	err = withWriteOptions(cmd, file, func(options writeserver.Options) (err error) {
		report, err = writeserver.Erase(cmd.Context(), options, chain, e)
		return err
	})
	return report, err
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
