package command

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern-mcp/postern/internal/testing/manual"
)

var updateManual = flag.Bool("update", false, "rewrite the generated parts of docs/reference/commands.md")

// sharedBy is how many commands must have a flag for the page to explain it once, at the top.
const sharedBy = 4

// A block of the page is named "index", "shared flags", or for its commands, as in "ops pause, ops resume".
func TestTheCommandsPageMatchesTheCommands(t *testing.T) {
	t.Parallel()
	root := newRoot()
	unshown, uses := map[string]*cobra.Command{}, map[string]int{}
	for _, cmd := range leaves(root) {
		unshown[strings.TrimPrefix(cmd.CommandPath(), "postern ")] = cmd
		cmd.Flags().VisitAll(func(f *pflag.Flag) { uses[flagRow(f)]++ })
	}
	manual.Check(t, "../../../../docs/reference/commands.md", *updateManual, func(block string) string {
		switch block {
		case "index":
			return commandIndex(root)
		case "shared flags":
			return flagTable(slices.Sorted(maps.Keys(uses)), func(row string) bool { return uses[row] >= sharedBy })
		}
		var synopses string
		var rows []string
		for name := range strings.SplitSeq(block, ", ") {
			cmd := unshown[name]
			if cmd == nil {
				t.Fatalf("%q is no command, or is shown twice", name)
			}
			delete(unshown, name)
			synopses += synopsis(cmd)
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if row := flagRow(f); !slices.Contains(rows, row) {
					rows = append(rows, row)
				}
			})
		}
		return synopses + "\n" + flagTable(rows, func(row string) bool { return uses[row] < sharedBy })
	})
	for name := range unshown {
		t.Errorf("the page has no block for %q", name)
	}
}

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		all = append(all, leaves(sub)...)
	}
	return all
}

func commandIndex(root *cobra.Command) string {
	table := "| command | use it to |\n| --- | --- |\n"
	for _, cmd := range root.Commands() {
		table += fmt.Sprintf("| [`postern %[1]s`](#postern-%[1]s) | %s |\n", cmd.Name(), strings.ToLower(cmd.Short[:1])+manual.Cell(cmd.Short[1:]))
	}
	return table
}

// synopsis is the command's usage line, and then each flag that the line leaves out.
func synopsis(cmd *cobra.Command) string {
	text := "    " + cmd.Parent().CommandPath() + " " + cmd.Use
	named := strings.FieldsFunc(cmd.Use, func(r rune) bool { return strings.ContainsRune(" |()[]", r) })
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if slices.Contains(named, "--"+f.Name) || slices.Contains(named, "-"+f.Shorthand) {
			return
		}
		if len(text)-strings.LastIndex(text, "\n") > 90 {
			text += "\n       "
		}
		text += " [" + spelled(f) + "]"
	})
	return text + "\n"
}

func spelled(f *pflag.Flag) string {
	name := "--" + f.Name
	if f.Shorthand != "" {
		name = "-" + f.Shorthand
	}
	operand, _ := pflag.UnquoteUsage(f)
	return strings.TrimSpace(name + " " + strings.ToUpper(strings.Replace(operand, "string", "text", 1)))
}

func flagRow(f *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(f)
	if f.Name == "by" { // Its default differs from one machine to the next.
		usage += " (default your login name)"
	} else if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
		usage += " (default `" + f.DefValue + "`)"
	}
	names := "`" + spelled(f) + "`"
	if f.Shorthand != "" {
		names += ", `--" + f.Name + "`"
	}
	return fmt.Sprintf("| %s | %s |\n", strings.ReplaceAll(names, "|", `\|`), manual.Cell(usage))
}

func flagTable(rows []string, keep func(row string) bool) string {
	rows = slices.DeleteFunc(rows, func(row string) bool { return !keep(row) })
	if len(rows) == 0 {
		return ""
	}
	return "| flag | meaning |\n| --- | --- |\n" + strings.Join(rows, "")
}
