package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func catalogFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "catalog", "c", "postern.yaml", "the catalog's `FILE`")
	_ = cmd.MarkFlagFilename("catalog", "yaml", "yml") // The flag exists.
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print one line of JSON")
}

func callerFlags(cmd *cobra.Command, as *tool.Caller) {
	cmd.Flags().StringVar(&as.Subject, "subject", dev.DefaultSubject, "the caller's `NAME`, which rules read as caller.subject")
	cmd.Flags().StringVar(&as.Email, "email", "", "the caller's email `ADDRESS`")
	cmd.Flags().StringSliceVar(&as.Groups, "groups", nil, "the caller's groups, as `A,B`")
	var claims value.Object
	cmd.Flags().Func("claim", "another claim of the caller's token, as `NAME=TEXT` or NAME:=JSON; may be repeated", func(pair string) error {
		claim, err := parsePair(pair)
		if err != nil {
			return fmt.Errorf("it %w", err)
		}
		if oidc.IsCoreClaim(claim.Name) {
			return fmt.Errorf("the token has its own %s; --subject, --email and --groups say who calls", claim.Name)
		}
		claims = claims.With(claim.Name, claim.Value)
		as.Claims = value.JSON(claims)
		return nil
	})
}

// refuseEmpty keeps a script's unset variable from passing for a flag that was left out.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// about is a flag that holds NAME=VALUE.
type about struct{ *audit.About }

func (about) Type() string { return "NAME=VALUE" }

func (a about) Set(text string) (err error) {
	if *a.About != (audit.About{}) {
		return errors.New("give it once") // The last alone would count, and the first customer be passed over.
	}
	*a.About, err = chain.ParseAbout(text)
	return err
}
