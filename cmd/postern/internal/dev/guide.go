package dev

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
)

// Guide tells a person what is served and how to connect, as commands for a
// POSIX shell.
func (s *Stack) Guide(p terminal.Printer) {
	section := func(heading string, line func(*Endpoint) string) {
		p.Heading(heading)
		for _, e := range s.endpoints() {
			p.Line("  %s", line(e))
		}
	}
	section("Serving "+s.Catalog, func(e *Endpoint) string {
		return fmt.Sprintf("%-5s  %-32s  %s", e.Name, e.URL, p.Dim(terminal.Count(len(e.Tools), "tool")))
	})
	for _, note := range s.Notes {
		p.Line("  %s %s", p.Yellow("Note:"), note)
	}
	p.Line("  %s", p.Dim("Paste a URL into an MCP client and sign in, or skip the sign-in with a token."))
	section(fmt.Sprintf("Tokens, good for %d days (paste these into a shell first)", tokenDays), func(e *Endpoint) string {
		return e.variable() + "=" + p.Dim(e.Token)
	})
	section("Claude Code", (*Endpoint).claudeCode)
	section("VS Code", (*Endpoint).vsCode)
	section("MCP Inspector", (*Endpoint).inspector)
	if s.Accounts != nil {
		p.Heading("Your accounts, in a browser")
		p.Line("  %s", s.Accounts.Page)
		for _, name := range slices.Sorted(maps.Keys(s.Accounts.RedirectURIs)) {
			p.Line("  The OAuth client of %s needs the redirect URI %s", name, s.Accounts.RedirectURIs[name])
		}
	}
	if s.Write != nil {
		p.Heading("Approvals and the audit trail, in a browser")
		p.Line("  %s", s.Pages)
		p.Heading("The audit chain")
		p.Line("  postern audit export -c %s", terminal.ShellWord(s.Catalog))
		p.Line("  postern audit verify -c %s --key %s", terminal.ShellWord(s.Catalog), terminal.ShellWord(cmp.Or(s.AuditKey, "audit.pub")))
	}
	p.Line("\n%s", p.Dim("Press Ctrl-C to stop."))
}

func (e *Endpoint) variable() string { return strings.ToUpper(e.Name) + "_TOKEN" }

func (e *Endpoint) headerFlag() string {
	return `--header "Authorization: Bearer $` + e.variable() + `"`
}

func (e *Endpoint) claudeCode() string {
	return fmt.Sprintf("claude mcp add --transport http postern-%s %s %s", e.Name, e.URL, e.headerFlag())
}

func (e *Endpoint) vsCode() string {
	return fmt.Sprintf(`code --add-mcp '{"name":"postern-%s","type":"http","url":"%s","headers":{"Authorization":"Bearer '"$%s"'"}}'`,
		e.Name, e.URL, e.variable())
}

func (e *Endpoint) inspector() string {
	return fmt.Sprintf("npx @modelcontextprotocol/inspector --cli %s --transport http --method tools/list %s", e.URL, e.headerFlag())
}
