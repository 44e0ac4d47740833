package command

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// maxKeyBytes is far above any key, and stops a path such as /dev/zero.
const maxKeyBytes = 64 << 10

type verification struct {
	catalog  string
	export   string
	keyFiles []string
}

func newAuditVerify() *cobra.Command {
	var v verification
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify --key PUB (-c FILE | --file EXPORT)",
		Short: "Check every link and signature of the audit chain",
		Args:  cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if len(v.keyFiles) == 0 {
				return errors.New("name the chain's public key with --key, such as keys/audit.pub")
			}
			if cmd.Flags().Changed("file") && v.export == "" {
				return errors.New("--file is empty; name an export, or - for standard input")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error { return deliver(cmd, newVerifyReport(v.run(cmd)), asJSON) }),
	}
	catalogFlag(cmd, &v.catalog)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().StringArrayVar(&v.keyFiles, "key", nil, "a public key's file, `PUB`; repeat it for a chain that several keys signed")
	cmd.Flags().StringVar(&v.export, "file", "", "verify this `EXPORT` and not the store; - is standard input")
	cmd.MarkFlagsMutuallyExclusive("catalog", "file")
	return cmd
}

func (v verification) run(cmd *cobra.Command) (audit.Report, error) {
	options, err := trustKeys(v.keyFiles)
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

func trustKeys(files []string) (audit.VerifyOptions, error) {
	var options audit.VerifyOptions
	for _, path := range files {
		text, err := readKey(path)
		if err != nil {
			return options, err
		}
		key, err := audit.ParsePublicKey(text)
		if err != nil {
			return options, fmt.Errorf("%s: %w", path, err)
		}
		options.Keys = append(options.Keys, key)
	}
	return options, nil
}

func readKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxKeyBytes))
}

type verifyReport struct {
	OK bool `json:"ok"`
	*audit.Report
	TruncationChecked bool   `json:"truncation_checked"`
	Error             string `json:"error,omitzero"`
	// BadSeq is the first record that does not verify.
	BadSeq int64 `json:"bad_seq,omitzero"`
}

func newVerifyReport(verified audit.Report, err error) verifyReport {
	if err == nil {
		return verifyReport{OK: true, Report: &verified}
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
	p.Line("Truncation was not checked: records cut from the end show only against a head that you kept elsewhere.")
}
