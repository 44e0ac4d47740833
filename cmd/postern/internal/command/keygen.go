package command

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

func newKeygen() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen DIR",
		Short: "Write a new audit key pair and secrets into a folder",
		Args:  cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			if err := keys.Generate(dir); err != nil {
				return err
			}
			p := terminal.NewPrinter(cmd.OutOrStdout())
			p.Line("Wrote into %s:", filepath.Clean(dir))
			p.Line("  %-14s  signs the audit chain, as write.audit.signing_key", keys.AuditPrivate)
			p.Line("  %-14s  verifies the chain; the only one to share", keys.AuditPublic)
			p.Line("  %-14s  recognizes retries, as write.secret", keys.Secret)
			p.Line("  %-14s  a second secret, for signing proofs", keys.ProofKey)
			p.Line("  %-14s  a third, from which tokens are signed, as login.secret", keys.LoginSecret)
			p.Line("  %-14s  gets people's tokens for reading, as read.accounts_secret", keys.ReadAccounts)
			p.Line("  %-14s  gets their tokens for writing, as write.accounts_secret", keys.WriteAccounts)
			return nil
		}),
	}
}
