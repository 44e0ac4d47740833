package config

import (
	"net"
	"testing"

	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

func FuzzAddresses(f *testing.F) {
	for _, seed := range []string{"a.example:8080", "https://a.example/", "[::1]:6379, b:1", "user@a.example", "*.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var problems yamldoc.Problems
		list := value.Strings([]string{text})
		section := yamldoc.Parse("f", value.JSON(value.Object{{Name: "hosts", Value: list}, {Name: "origins", Value: list}}), &problems)
		for _, listed := range append(loadHosts(section), loadOrigins(section)...) {
			if listed.Hostname() == "" || listed.User != nil || listed.Path+listed.RawQuery+listed.Fragment != "" {
				t.Errorf("%q was taken for %#v", text, listed)
			}
		}
		nodes, _ := RedisAddresses{setting.Literal(text, setting.Origin{})}.Resolve()
		for _, node := range nodes {
			if host, _, err := net.SplitHostPort(node); err != nil || host == "" {
				t.Errorf("%q was taken for the node %q", text, node)
			}
		}
	})
}
