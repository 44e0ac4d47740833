package command

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

type verification struct {
	catalog string
	export  string
	trust   trust
}

func newAuditVerify() *cobra.Command {
	var v verification
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify --key PUB (-c FILE | --file EXPORT) [--anchor SEQ:HASH]",
		Short: "Check every link and signature of the audit chain",
		Args:  cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if len(v.trust.keyFiles) == 0 {
				return errors.New("name the chain's public key with --key, such as keys/audit.pub")
			}
			if cmd.Flags().Changed("file") && v.export == "" {
				return errors.New("--file is empty; name an export, or - for standard input")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error { return deliver(cmd, v.report(v.run(cmd)), asJSON) }),
	}
	catalogFlag(cmd, &v.catalog)
	jsonFlag(cmd, &asJSON)
	v.trust.addFlags(cmd)
	cmd.Flags().StringVar(&v.export, "file", "", "verify this `EXPORT` and not the store; - is standard input")
	cmd.MarkFlagsMutuallyExclusive("catalog", "file")
	return cmd
}

func (v verification) run(cmd *cobra.Command) (audit.Report, error) {
	options, err := v.trust.options()
	if err != nil {
		return audit.Report{}, err
	}
	if v.export != "" {
		return verifyExport(cmd, v.export, options)
	}
	chain, err := openChain(cmd, v.catalog)
	if err != nil {
		return audit.Report{}, err
	}
	defer chain.Close()
	defer terminal.Progress(cmd.ErrOrStderr(), "Verifying")()
	return chain.Verify(cmd.Context(), options)
}

func verifyExport(cmd *cobra.Command, path string, options audit.VerifyOptions) (audit.Report, error) {
	export := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return audit.Report{}, err
		}
		defer file.Close()
		export = file
	}
	defer terminal.Progress(cmd.ErrOrStderr(), "Verifying")()
	return audit.Verify(export, options)
}

type verifyReport struct {
	OK bool `json:"ok"`
	*audit.Report
	TruncationChecked bool           `json:"truncation_checked"`
	PrunedAnchors     []audit.Anchor `json:"pruned_anchors,omitzero"`
	Error             string         `json:"error,omitzero"`
	// BadSeq is the first record that does not verify.
	BadSeq int64 `json:"bad_seq,omitzero"`
}

func (v verification) report(verified audit.Report, err error) verifyReport {
	if err == nil {
		r := verifyReport{OK: true, Report: &verified, TruncationChecked: verified.AnchoredSeq > 0}
		for _, anchor := range v.trust.anchors {
			if anchor.Seq <= verified.PrunedSeq {
				r.PrunedAnchors = append(r.PrunedAnchors, anchor)
			}
		}
		return r
	}
	r := verifyReport{Error: err.Error()}
	if bad, ok := errors.AsType[*audit.VerifyError](err); ok {
		r.BadSeq = bad.Seq
	}
	return r
}

func (r verifyReport) fine() bool { return r.OK }

func (r verifyReport) print(p terminal.Printer) {
	if !r.OK {
		p.Line("%s %s", p.Yellow("Not verified:"), r.Error)
		return
	}
	p.Line("%s %s. The head is %d:%s", p.Green("Verified"), terminal.Count(r.Records, "record"), r.HeadSeq, r.HeadHash)
	if r.PrunedSeq > 0 {
		p.Line("The records through %d were pruned, as a signed checkpoint says.", r.PrunedSeq)
	}
	for _, anchor := range r.PrunedAnchors {
		p.Line("%s The anchor at record %d is in the pruned part, so it vouches for no record here.", p.Yellow("Note:"), anchor.Seq)
	}
	if r.TruncationChecked {
		p.Line("Anchored at record %d: nothing up to there was cut off or rewritten.", r.AnchoredSeq)
	} else {
		p.Line("Truncation was not checked: records cut from the end show only against a recent head, given with --anchor.")
	}
}
