package command

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
)

type pruning struct {
	catalog, store string
	trust          trust
	before         time.Time
	dryRun         bool
}

func newAuditPrune() *cobra.Command {
	var p pruning
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "prune (--before TIME | --older-than DURATION)",
		Short: "Remove the audit chain's oldest records",
		Long: "Verify the audit chain, and remove its oldest records for good. Whatever a write may\n" +
			"still depend on stays, and a signed checkpoint lets the rest verify. Then remove the\n" +
			"receipts of the writes that are gone. The status is 1 if something held it back.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // Cobra's own error would quote it, and it may hold a password.
				return errors.New("prune takes only flags; name the store with --store or " + pruneStoreVariable)
			}
			return nil
		},
		PreRunE: func(cmd *cobra.Command, _ []string) error { return refuseEmpty(cmd, "store") },
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			report, err := p.run(cmd)
			if err != nil {
				return err
			}
			return deliver(cmd, report, asJSON)
		}),
	}
	catalogFlag(cmd, &p.catalog)
	jsonFlag(cmd, &asJSON)
	p.trust.addFlags(cmd)
	flags := cmd.Flags()
	flags.Var(moment{&p.before}, "before", "remove records from before this time: RFC 3339, or a date")
	flags.Var(age{&p.before}, "older-than", "remove records older than this, such as 365d")
	flags.BoolVar(&p.dryRun, "dry-run", false, "say what would be removed, and change nothing")
	storeFlag(cmd, &p.store)
	cmd.MarkFlagsOneRequired("before", "older-than")
	cmd.MarkFlagsMutuallyExclusive("before", "older-than")
	return cmd
}

func (p pruning) run(cmd *cobra.Command) (r pruneReport, err error) {
	c, err := catalog.Load(catalog.Source{File: p.catalog})
	if err != nil {
		return r, err
	}
	section, err := findChain(p.catalog)
	if err != nil {
		return r, err
	}
	key, err := section.signingKey()
	if err != nil {
		return r, err
	}
	trusted, err := p.trust.options()
	if err != nil {
		return r, err
	}
	trusted.Keys = append(trusted.Keys, key.Public().(ed25519.PublicKey))
	opened, err := section.deleting(p.store).open(cmd, p.dryRun)
	if err != nil {
		return r, err
	}
	defer opened.Close()

	r = pruneReport{DryRun: p.dryRun, Before: p.before.UTC()}
	if time.Since(p.before) < c.Retention() {
		r.Retention = c.Retention().String()
	}
	defer terminal.Progress(cmd.ErrOrStderr(), "Pruning")()
	r.PruneReport, err = opened.Prune(cmd.Context(), audit.PruneOptions{
		Verify: trusted, Before: r.Before, Retention: c.Retention(),
		By: audit.Caller{Issuer: cliIssuer, Subject: loginName()}, DryRun: p.dryRun,
	})
	if err != nil {
		return r, err
	}
	s, err := sweepAfter(cmd.Context(), (*chain.Chain)(opened), r)
	if s.cut > 0 {
		r.Receipts = s.all(cmd.Context(), c)
	}
	return r, err
}

// sweepAfter covers earlier prunes too, which may have left their receipts.
func sweepAfter(ctx context.Context, c *chain.Chain, r pruneReport) (sweep, error) {
	s := sweep{chain: c, cut: r.Through.Seq, since: time.Now(), dryRun: r.DryRun}
	for first, err := range c.SearchParts(ctx, chain.Filter{AfterSeq: s.cut, OldestFirst: true, Limit: 1}) {
		if err != nil {
			return sweep{}, fmt.Errorf("old receipts were not removed, so run this again: %w", err)
		}
		s.cut, s.since = first.Seq-1, first.Time
	}
	return s, nil
}

type pruneReport struct {
	DryRun bool `json:"dry_run"`
	audit.PruneReport
	Before time.Time `json:"before"`
	// Retention is set if it reaches further back than Before.
	Retention string           `json:"retention,omitzero"`
	Receipts  []receiptsReport `json:"receipts,omitzero"`
}

func (r pruneReport) fine() bool {
	return !r.Stopped && !slices.ContainsFunc(r.Receipts, func(table receiptsReport) bool { return table.Error != "" })
}

func (r pruneReport) print(p terminal.Printer) {
	switch records := terminal.Count(r.Records, "record"); {
	case r.Records == 0:
		p.Line("No record can be removed.")
	case r.DryRun:
		p.Line("Would remove %s, through %s", records, r.Through)
	default:
		p.Line("%s %s, through %s", p.Green("Removed"), records, r.Through)
	}
	if r.Stopped {
		p.Line("%s records from before %s stay, since %s.", p.Yellow("Stopped:"), r.Before.Format(time.RFC3339), r.KeptBecause)
	} else if r.KeptBecause != "" {
		p.Line("The rest stays, since %s.", r.KeptBecause)
	}
	for _, table := range r.Receipts {
		table.print(p, r.DryRun)
	}
}
