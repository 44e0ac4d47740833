package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/spf13/cobra"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
)

// bytesPerToken is a rule of thumb: each model counts in its own way.
const bytesPerToken = 4

func tokensIn(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

func newTools() *cobra.Command {
	var file string
	var asJSON bool
	opts := dev.SessionOptions{Sides: []config.Side{config.ReadSide, config.WriteSide}, Scratch: true}
	cmd := &cobra.Command{
		Use:   "tools [NAME]",
		Short: "Show what a model sees of the tools, and about how many tokens that costs",
		Long: "Show what a model sees of the tools, and about how many tokens that costs. It reads no secret and reaches no backend.\n" +
			"With --subject, --email, --groups or --claim, it leaves out the tools that an `allow` rule hides from that caller.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTool(&file),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			c, err := catalog.Load(catalog.Source{File: file})
			if err != nil {
				return err
			}
			if !slices.ContainsFunc([]string{"subject", "email", "groups", "claim"}, cmd.Flags().Changed) {
				opts.Adjust = func(t *catalog.Tool) { t.Allow = nil }
			}
			opts.Logger = warnings(cmd)
			r, err := listTools(cmd.Context(), c, opts)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return deliver(cmd, r, asJSON)
			}
			if err := checkToolName(c, args[0]); err != nil {
				return err
			}
			one, listed := r.find(args[0])
			if !listed {
				return fmt.Errorf("an `allow` rule hides %s from this caller", args[0])
			}
			return deliver(cmd, one, asJSON)
		}),
	}
	catalogFlag(cmd, &file)
	callerFlags(cmd, &opts.As)
	jsonFlag(cmd, &asJSON)
	return cmd
}

type toolsReport struct {
	Servers []listedServer `json:"servers"`
}

type listedServer struct {
	Server       string       `json:"server"`
	Instructions string       `json:"instructions"`
	Tools        []listedTool `json:"tools"`
	// Tokens counts the instructions and every tool.
	Tokens int `json:"tokens"`
}

type listedTool struct {
	Name   string `json:"name"`
	Server string `json:"server"`
	Tokens int    `json:"tokens"`
	// Definition is the tool's entry in tools/list.
	Definition jsontext.Value `json:"definition"`

	description string
	schema      jsontext.Value
}

func listTools(ctx context.Context, c *catalog.Catalog, opts dev.SessionOptions) (r toolsReport, err error) {
	session, err := dev.Open(ctx, c, opts)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	r.Servers = []listedServer{}
	for _, side := range opts.Sides {
		if !session.Serves(side) {
			continue
		}
		server, err := listServer(ctx, session, side)
		if err != nil {
			return r, err
		}
		r.Servers = append(r.Servers, server)
	}
	return r, nil
}

func listServer(ctx context.Context, session *dev.Session, side config.Side) (listedServer, error) {
	var greeting struct {
		Instructions string `json:"instructions"`
	}
	var list struct {
		Tools []jsontext.Value `json:"tools"`
	}
	hello := value.Object{{Name: "protocolVersion", Value: value.String(mcp.LATEST_LEGACY_PROTOCOL_VERSION)}}
	err := errors.Join(session.Ask(ctx, side, "initialize", hello, &greeting), session.Ask(ctx, side, "tools/list", nil, &list))
	server := listedServer{Server: side.String(), Instructions: greeting.Instructions, Tools: []listedTool{}, Tokens: tokensIn(len(greeting.Instructions))}
	for _, definition := range list.Tools {
		var parts struct {
			Name        string         `json:"name"`
			Description string         `json:"description"`
			InputSchema jsontext.Value `json:"inputSchema"`
		}
		err = errors.Join(err, json.Unmarshal(definition, &parts, value.Lenient))
		t := listedTool{parts.Name, server.Server, tokensIn(len(definition)), definition, parts.Description, parts.InputSchema}
		server.Tools, server.Tokens = append(server.Tools, t), server.Tokens+t.Tokens
	}
	return server, err
}

func (r toolsReport) find(name string) (listedTool, bool) {
	for _, server := range r.Servers {
		if at := slices.IndexFunc(server.Tools, func(t listedTool) bool { return t.Name == name }); at >= 0 {
			return server.Tools[at], true
		}
	}
	return listedTool{}, false
}

func (toolsReport) fine() bool { return true }

func (r toolsReport) print(p terminal.Printer) {
	for _, server := range r.Servers {
		p.Line("%s: %s, about %s", p.Bold("The "+server.Server+" server"), terminal.Count(len(server.Tools), "tool"), terminal.Count(server.Tokens, "token"))
		if server.Instructions != "" {
			p.Line("%s", p.Dim(plainLines(server.Instructions, "")))
		}
		rows := [][]string{{"TOOL", "TOKENS", "DOES"}}
		for _, t := range server.Tools {
			rows = append(rows, []string{t.Name, strconv.Itoa(t.Tokens), value.Shorten(firstLine(t.description), 100)})
		}
		p.Line("")
		p.Table(rows)
		p.Line("")
	}
	p.Line("%s", p.Dim(fmt.Sprintf("Tokens are estimated, at one for each %d bytes of JSON. 'postern tools NAME' shows all of one tool.", bytesPerToken)))
}

func (listedTool) fine() bool { return true }

func (t listedTool) print(p terminal.Printer) {
	p.Line("%s, on the %s server: about %s, at one for each %d bytes of JSON", p.Bold(t.Name), t.Server, terminal.Count(t.Tokens, "token"), bytesPerToken)
	p.Line("\n%s\n\n%s", plainLines(t.description, ""), plainLines(indented(t.schema), ""))
}
