package command

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/deploy"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

func newDeploy() *cobra.Command {
	var o deploy.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "deploy DIR --host HOST --issuer URL",
		Short: "Write the production catalog, the chart's values and the Secrets into a folder",
		Long: "Deploy writes all that the Helm chart needs to serve a catalog, and lists what you must still supply.\n" +
			"It touches no cluster. Run it again after the catalog changes: your keys and edits are kept.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("deploy takes one folder to write into")
			}
			o.Dir = args[0]
			return o.Check()
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			written, err := deploy.Write(o)
			if err != nil {
				return err
			}
			return deliver(cmd, deployReport{written}, asJSON)
		}),
	}
	catalogFlag(cmd, &o.Catalog)
	jsonFlag(cmd, &asJSON)
	cmd.Flags().StringVar(&o.Host, "host", "", "the public `HOST` of the servers, such as mcp.example.com")
	cmd.Flags().StringVar(&o.Issuer, "issuer", "", "the `URL` of the OIDC provider at which people sign in")
	cmd.Flags().StringVar(&o.Writers, "writers", "", "who may write, as a `RULE` such as '\"finance\" in caller.groups' (default nobody)")
	cmd.Flags().BoolVar(&o.Login, "login", false, "put postern-login in front of the issuer")
	cmd.Flags().StringVar(&o.Release, "release", "postern", "the `NAME` of the Helm release")
	return cmd
}

type deployReport struct{ *deploy.Report }

func (deployReport) fine() bool { return true }

func (r deployReport) print(p terminal.Printer) {
	p.Line("Wrote %s, and the chart's values.", terminal.Plain(r.Catalog))
	for _, note := range r.Notes {
		p.Line("%s", terminal.Plain(note))
	}
	for _, secret := range r.Secrets {
		if len(secret.Empty) > 0 {
			p.Heading("Fill in " + terminal.Plain(secret.File))
			var rows [][]string
			for _, key := range secret.Empty {
				rows = append(rows, []string{"", key.Name, key.Is})
			}
			p.Table(rows)
		}
		if len(secret.Unused) > 0 {
			p.Heading("Remove from " + terminal.Plain(secret.File))
			p.Line("  %s, which the catalog does not give this server", terminal.Plain(strings.Join(secret.Unused, ", ")))
		}
	}
	p.Heading("Supply")
	var rows [][]string
	for _, item := range r.Supply {
		rows = append(rows, []string{"", item.What, item.How})
	}
	p.Table(rows)
	p.Heading("Then, with helm/postern from Postern's repository")
	p.Line("  %s", strings.Join(r.Commands, "\n  "))
}
