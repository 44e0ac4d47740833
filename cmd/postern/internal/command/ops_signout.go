package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/redisconn"
)

func newOpsSignOut() *cobra.Command {
	var file string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sign-out SUBJECT",
		Short: "End one person's sign-ins, and forget their connected accounts",
		Long: "End one person's sign-ins at postern-login, and forget their connected accounts. It needs only login.redis.\n" +
			"They can sign in again, unless you disable them at the provider first.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
				return errors.New("name one person, by the subject that postern-login's log gives")
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			c, err := catalog.Load(catalog.Source{File: file})
			if err != nil {
				return err
			}
			if c.Login == nil {
				return fmt.Errorf("%s has no login.redis, so no postern-login keeps its sign-ins; sign the person out at your provider, or under 'postern dev' on its page /login/accounts", file)
			}
			client, err := redisconn.Open(c.Login.Redis, warnings(cmd))
			if err != nil {
				return err
			}
			defer client.Close()
			removed, err := login.SignOut(cmd.Context(), client, args[0])
			if err != nil {
				return fmt.Errorf("login.redis failed, so they may still be signed in; run this again: %w", err)
			}
			return deliver(cmd, signOutReport{args[0], removed.SignIns, removed.Accounts, c.Login.AccessTTL.String()}, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type signOutReport struct {
	Subject  string `json:"subject"`
	SignIns  int    `json:"sign_ins"`
	Accounts int    `json:"accounts"`

	accessTTL string
}

func (signOutReport) fine() bool { return true }

func (r signOutReport) print(p terminal.Printer) {
	p.Line("Ended %s and %s of %q.", terminal.Count(r.SignIns, "sign-in"), terminal.Count(r.Accounts, "account connection"), r.Subject)
	if r.SignIns+r.Accounts == 0 {
		p.Line("Unless they were signed out already, check the subject: it must be exactly as in postern-login's log.")
	}
	p.Line("Their access tokens work for up to %s more. 'postern ops pause --caller' stops their writes at once.", r.accessTTL)
	p.Line("They can sign in again, unless the provider or login.allow refuses them.")
}
