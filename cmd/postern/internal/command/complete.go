package command

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
)

// completeTool offers the tools' names as the first word. A catalog that does not load offers nothing.
func completeTool(file *string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, begun string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if c, err := catalog.Load(catalog.Source{File: *file}); err == nil && len(args) == 0 {
			for _, t := range c.Tools() {
				offers = offer(offers, begun, t.Name, t.Description)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeCall offers a tool, then its arguments as name=, then an argument's few values.
func completeCall(file *string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			return completeTool(file)(cmd, args, begun)
		}
		properties := propertiesOf(*file, args[0])
		if name, _, named := strings.Cut(begun, "="); named {
			for _, choice := range properties[name].choices() {
				offers = offer(offers, begun, name+"="+choice, "")
			}
			return offers, cobra.ShellCompDirectiveNoFileComp
		}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			given := func(word string) bool { return strings.HasPrefix(word, name+"=") || strings.HasPrefix(word, name+":=") }
			if !slices.ContainsFunc(args[1:], given) {
				offers = offer(offers, begun, name+"=", properties[name].Description)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

// offer adds a word that fits. Shells read a tab and a line break as structure, so neither passes.
func offer(offers []cobra.Completion, begun, word, description string) []cobra.Completion {
	if !strings.HasPrefix(word, begun) || terminal.Plain(word) != word {
		return offers
	}
	if description == "" {
		return append(offers, word)
	}
	return append(offers, cobra.CompletionWithDesc(word, terminal.Plain(firstLine(description))))
}

type property struct {
	Description string           `json:"description"`
	Type        jsontext.Value   `json:"type"`
	Enum        []jsontext.Value `json:"enum"`
}

func propertiesOf(file, name string) map[string]property {
	var schema struct {
		Properties map[string]property `json:"properties"`
	}
	if c, err := catalog.Load(catalog.Source{File: file}); err == nil {
		if t := c.Tool(name); t != nil {
			_ = json.Unmarshal(t.Args.InputSchema(), &schema) // What does not fit is not offered.
		}
	}
	return schema.Properties
}

func (p property) choices() (choices []string) {
	if string(p.Type) == `"boolean"` {
		return []string{"true", "false"}
	}
	for _, choice := range p.Enum {
		if text, err := jsontext.AppendUnquote(nil, choice); err == nil {
			choice = text
		}
		choices = append(choices, string(choice))
	}
	return choices
}
