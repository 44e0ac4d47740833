package command

import (
	"errors"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/audit"
)

// cliIssuer stands where a provider would: a name given on the command line is not verified.
const cliIssuer = "cli"

// operator is the flags that tell the audit chain who acts, and why.
type operator struct{ name, reason string }

func (o *operator) addFlags(cmd *cobra.Command, reasonUsage string) {
	cmd.Flags().StringVar(&o.reason, "reason", "", reasonUsage)
	cmd.Flags().StringVar(&o.name, "by", loginName(), "your `NAME`, for the audit chain")
}

// check takes the words that ask for a missing reason.
func (o operator) check(askReason string) error {
	switch {
	case strings.TrimSpace(o.reason) == "":
		return errors.New(askReason)
	case strings.TrimSpace(o.name) == "":
		return errors.New("say who you are, with --by")
	}
	return nil
}

func (o operator) caller() audit.Caller { return audit.Caller{Issuer: cliIssuer, Subject: o.name} }

func loginName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}
