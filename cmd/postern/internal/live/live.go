// Package live tries a catalog against the world that it names. It asks the
// backends about each step, walks a login as an MCP client would, and changes
// nothing on its way.
package live

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
)

// Check tries the backends, the servers, the issuers and the provider of a
// catalog, and then the token unless it is empty. It reads only the secrets of what it tries.
func Check(ctx context.Context, c *catalog.Catalog, token string) *Report {
	r := &Report{Passed: []string{}, Findings: []Finding{}}
	top := notes{r, c.File + ":1:1"}
	r.checkBackends(ctx, c)
	if c.Write != nil {
		_, err := c.Write.Audit.ResolveStore()
		r.at(c.Write.Audit.Store).relativePath(err)
	}
	if c.Auth == nil {
		level := Error
		if c.Read == nil && c.Write == nil && token == "" {
			level = Unchecked // Services alone are a whole catalog to `dev`.
		}
		top.add(level, "no-issuer", "nothing says where people sign in", "add a `login` section, or `auth.issuers`")
		return r
	}
	if c.Read == nil && c.Write == nil {
		top.add(Error, "no-server", "the catalog gives clients no URL", "add a `read` or a `write` section")
	}

	var urls []string
	for _, declared := range c.Auth.Issuers {
		urls = append(urls, r.resolveURL(declared.URL, "the issuer"))
	}
	servers := r.servers(c)
	for _, s := range servers {
		s.check(ctx, urls)
	}
	for n, declared := range c.Auth.Issuers {
		if urls[n] != "" {
			issuer{notes: r.at(declared.URL), Issuer: declared, url: urls[n], first: n == 0, catalog: c, servers: servers}.check(ctx)
		}
	}
	if c.Login != nil {
		loginURL := r.resolveURL(c.Login.URL, "the issuer") // As above, so a fault is noted once.
		r.checkProvider(ctx, c.Login, loginURL)
		r.checkAccounts(ctx, c, loginURL)
	}
	if token != "" {
		top.checkToken(ctx, c, servers, token)
	}
	return r
}

// servers returns those whose URL can be resolved.
func (r *Report) servers(c *catalog.Catalog) []*server {
	var servers []*server
	add := func(side config.Side, declared config.Server, tools []*catalog.Tool) {
		s := &server{notes: r.at(declared.URL), side: side, tools: tools}
		if s.url = r.resolveURL(declared.URL, s.String()); s.url != "" {
			servers = append(servers, s)
		}
	}
	if c.Read != nil {
		add(config.ReadSide, c.Read.Server, c.ReadTools())
	}
	if c.Write != nil {
		add(config.WriteSide, c.Write.Server, c.WriteTools())
	}
	return servers
}
