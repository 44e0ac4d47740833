package command

import (
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
)

func newAuditExport() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the audit chain as JSON Lines",
		Args:  cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			chain, err := openChain(cmd, file)
			if err != nil {
				return err
			}
			defer chain.Close()
			if !terminal.Is(cmd.OutOrStdout()) { // There, the records are the progress.
				defer terminal.Progress(cmd.ErrOrStderr(), "Exporting")()
			}
			return chain.Export(cmd.Context(), cmd.OutOrStdout())
		}),
	}
	catalogFlag(cmd, &file)
	return cmd
}

// openChain opens a catalog's chain for reading. It resolves no secret but the
// store's address.
func openChain(cmd *cobra.Command, file string) (*audit.Chain, error) {
	store, err := storeOf(cmd, file)
	if err != nil {
		return nil, err
	}
	return audit.Open(cmd.Context(), audit.Options{Store: store})
}

func storeOf(cmd *cobra.Command, file string) (string, error) {
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		return "", err
	}
	if c.Write != nil {
		return c.Write.Audit.ResolveStore()
	}
	state, err := dev.StateOf(file)
	if err != nil {
		return "", err
	}
	terminal.NewPrinter(cmd.ErrOrStderr()).Line("%s has no write section, so this reads the chain that 'postern dev' keeps for it.", file)
	return state.Store(), nil
}
