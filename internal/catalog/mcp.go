package catalog

import (
	"regexp"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// MCP is a step's call of an upstream's tool.
type MCP struct {
	Tool string
	// Args may be nil.
	Args expr.Tree
	// Pin, if set, is the digest that the upstream's definition must have.
	Pin string
}

func (m *MCP) uses() Uses {
	if m == nil {
		return nil
	}
	return usesOf(m.Args)
}

var pinFormat = regexp.MustCompile(`^(sha256:[0-9a-f]{64})?$`)

func loadMCP(n *yamldoc.Node, scope *expr.Scope) *MCP {
	n = n.Only("tool", "args", "pin", "safe")
	m := &MCP{
		Tool: n.Need("tool", "name the upstream's tool").Text(),
		Args: templatedMap(n.Get("args"), scope),
		Pin:  n.Get("pin").Text(),
	}
	if !pinFormat.MatchString(m.Pin) {
		n.Get("pin").Errorf("this is not a pin; write sha256: and 64 hexadecimal digits")
	}
	return m
}

func loadCommand(n *yamldoc.Node) []string {
	command := []string{}
	for _, word := range n.Items() {
		command = append(command, word.Text())
	}
	if n.IsEmpty() {
		n.Errorf("the command is empty; write [program, arguments…]")
	}
	return command
}
