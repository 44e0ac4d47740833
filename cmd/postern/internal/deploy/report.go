package deploy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/config"
)

// Report is what the operator must still do. It holds no secret.
type Report struct {
	Catalog string `json:"catalog"`
	// Secrets is empty if the deployment's keys are not on this machine.
	Secrets  []Secret `json:"secrets"`
	Supply   []Item   `json:"supply"`
	Notes    []string `json:"notes"`
	Commands []string `json:"commands"`
}

// Item is one thing to supply.
type Item struct {
	What string `json:"what"`
	How  string `json:"how"`
}

func (r *Report) add(what, format string, a ...any) {
	r.Supply = append(r.Supply, Item{what, fmt.Sprintf(format, a...)})
}

func (r *Report) note(format string, a ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, a...)) }

func (p *plan) report(secrets []Secret) *Report {
	r := &Report{Catalog: p.path(catalogDir + "/" + mainFile), Secrets: secrets}
	p.listCluster(r)
	p.listClients(r)
	p.listPeople(r)
	if len(p.replaced) > 0 {
		r.note("Production does not take these keys from %s: %s. To set one, write it in %s.", p.Catalog, strings.Join(p.replaced, ", "), p.path(serversFile))
	}
	word := func(name string) string { return terminal.ShellWord(p.path(name)) }
	if len(secrets) > 0 {
		r.note("Back up %s, which git ignores. Its audit.pub verifies the chain.", p.path(keysDir))
		r.Commands = append(r.Commands, "kubectl apply -f "+word(secretsDir))
	} else {
		r.note("%s is not here, so no Secret was written: new keys would replace those in use. Restore it, or for a new cluster run `postern keygen %s` and this again.", p.path(keysDir), word(keysDir))
	}
	for _, server := range []string{read, write, login} {
		if file := p.path(secretsDir + "/" + server + ".yaml"); !p.runs(server) && exists(file) {
			r.note("No %s server runs now, so %s is not used.", server, file)
		}
	}
	r.Commands = append(r.Commands, fmt.Sprintf("helm upgrade --install %s helm/postern -f %s -f %s --wait", p.Release, word(valuesFile), word(siteFile)))
	return r
}

func (p *plan) listCluster(r *Report) {
	site := p.path(siteFile)
	r.add("images", "build and push postern-%s, and set `image` in %s", strings.Join(p.servers, ", postern-"), site)
	r.add("TLS", "point %s at your ingress, and put its certificate in the Secret that %s names", p.Host, site)
	if databases := p.readDatabases(); len(databases) > 0 {
		r.add("network", "let the read server reach the database of %s, under read.networkPolicy.egress in %s", strings.Join(databases, " and "), site)
		r.add("read logins", "the read server refuses a database login that can write; on PostgreSQL, deploy/sql/reader.sql makes one that cannot")
	}
	if p.runs(write) {
		r.add("audit database", "make a PostgreSQL database for the chain alone, and its roles with deploy/sql/audit.sql")
	}
	for _, n := range p.needs {
		for _, server := range n.servers {
			if n.mount != "" {
				r.add("a volume", "%s is %s: give it to the pods with %s.extraVolumes and extraVolumeMounts in %s", n.place, n.mount, server, site)
			} else if n.program != "" {
				r.add("an image", "%s runs %s, which Postern's image lacks: build one with both, and set %s.image in %s", n.place, n.program, server, site)
			}
		}
	}
}

func (p *plan) listClients(r *Report) {
	c := p.production
	public := func(path string) string { return strings.TrimSuffix(p.at(path).RawText(), "/") }
	if c.Login == nil {
		var audiences []string
		for _, server := range p.servers {
			audiences = append(audiences, public(server+".url"))
		}
		r.add("the issuer", "have it give MCP clients tokens for %s (docs/reference/providers.md); if it cannot, add --login", strings.Join(audiences, " and for "))
		if p.at("write.approvals") != nil {
			r.add("OAuth client", "for the approval pages, at the issuer, with the redirect URI %s", public("write.approvals.url")+config.PagesCallback)
		}
		return
	}
	r.add("OAuth client", "for postern-login, at the issuer, with the redirect URI %s/callback", public("login.url"))
	for _, name := range slices.Sorted(maps.Keys(c.Accounts)) {
		if name != config.ProviderAccount && c.Accounts[name].Clients[config.ReadSide].ID.IsSet() {
			r.add("OAuth client", "at %s, with the redirect URI %s/accounts/%s/callback", name, public("login.url"), name)
		}
	}
}

func (p *plan) listPeople(r *Report) {
	granted := map[string]string{}
	for _, grant := range p.at("auth.grants").Items() {
		for _, scope := range grant.Get("scopes").Texts() {
			granted[scope] = grant.Get("if").RawText()
		}
	}
	if slices.ContainsFunc(p.production.Scopes(config.ReadSide), func(scope string) bool { return granted[scope] == "true" }) {
		r.add("who may read", "everyone who can sign in at the issuer may now; to narrow that, write auth.grants in %s", p.path(serversFile))
	}
	if p.runs(write) && p.at("auth.grants") != nil && !slices.ContainsFunc(p.production.Scopes(config.WriteSide), func(scope string) bool { return granted[scope] != "" }) {
		r.add("who may write", `nobody may yet; run this again with a rule, such as --writers '"finance" in caller.groups', or write auth.grants in %s`, p.path(serversFile))
	}
	if p.at("write.approvals") != nil && p.at("write.approvals.operators") == nil {
		r.add("operators", "nobody may yet settle a write on the pages; set write.approvals.operators in %s", p.path(serversFile))
	}
}
