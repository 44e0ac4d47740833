package command

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/text/suggest"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func callerFlags(cmd *cobra.Command, as *tool.Caller) {
	cmd.Flags().StringVar(&as.Subject, "subject", dev.DefaultSubject, "the caller's `NAME`, which rules read as caller.subject")
	cmd.Flags().StringVar(&as.Email, "email", "", "the caller's email `ADDRESS`")
	cmd.Flags().StringSliceVar(&as.Groups, "groups", nil, "the caller's groups, as `A,B`")
	var claims value.Object
	cmd.Flags().Func("claim", "another claim of the caller's token, as `NAME=TEXT` or NAME:=JSON; may be repeated", func(pair string) (err error) {
		name, text, found := strings.Cut(pair, "=")
		name, isJSON := strings.CutSuffix(name, ":")
		var claim value.Value = value.String(text)
		switch {
		case !found || name == "":
			return errors.New("write it as NAME=TEXT or NAME:=JSON")
		case oidc.IsCoreClaim(name):
			return fmt.Errorf("the token has its own %s; --subject, --email and --groups say who calls", name)
		case isJSON:
			if claim, err = value.Parse([]byte(text), value.DefaultLimits()); err != nil {
				return err
			}
		}
		claims = claims.With(name, claim)
		as.Claims = value.JSON(claims)
		return nil
	})
}

// warnings is the log of a command that prints its own answer.
func warnings(cmd *cobra.Command) *slog.Logger {
	return terminal.Logger(cmd.ErrOrStderr(), slog.LevelWarn)
}

func namesOf(tools []*catalog.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

// checkToolName fails unless one of the servers has the tool.
func checkToolName(c *catalog.Catalog, name string) error {
	names := append(namesOf(c.Tools()), c.OwnTools()...)
	if slices.Contains(names, name) {
		return nil
	}
	nearest, ok := suggest.Nearest(name, names)
	// The catalog shows each name without its service.
	if at := slices.IndexFunc(names, func(full string) bool { return strings.HasSuffix(full, "_"+name) }); at >= 0 {
		nearest, ok = names[at], true
	}
	if ok {
		return fmt.Errorf("%s has no tool %q; did you mean %s?", c.File, name, nearest)
	}
	return fmt.Errorf("%s has no tool %q; 'postern tools' lists them", c.File, name)
}

// indented lays valid JSON out for a person, with every digit kept.
func indented(compact jsontext.Value) string {
	text := compact.Clone()
	_ = text.Indent(jsontext.WithIndent("  "))
	return string(text)
}

// plainLines is terminal.Plain for a text of several lines.
func plainLines(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = indent + terminal.Plain(line)
	}
	return strings.Join(lines, "\n")
}
