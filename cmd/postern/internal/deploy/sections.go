package deploy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// The servers, each named as its section is.
const (
	read  = "read"
	write = "write"
	login = "login"
)

// The variables that the written sections name.
const (
	redisURL       = "REDIS_URL"
	auditDSN       = "AUDIT_DSN"
	loginRedisURL  = "LOGIN_REDIS_URL"
	pagesID        = "PAGES_CLIENT_ID"
	pagesSecret    = "PAGES_CLIENT_SECRET"
	providerID     = "PROVIDER_CLIENT_ID"
	providerSecret = "PROVIDER_CLIENT_SECRET"
)

// secretsMount is where the chart mounts a server's Secret.
const secretsMount = "/etc/postern/secrets/"

// rootKeys are those that an included file may not have, but for `include`.
var rootKeys = []string{"auth", login, read, write, "limits", "waive"}

// localKeys are about the machine on which the author ran the catalog.
var localKeys = strings.Fields(`read.listen read.admin read.tls read.pauses
	write.listen write.admin write.tls write.previous_secrets write.approvals.listen write.approvals.tls
	login.listen login.admin login.tls login.previous_secrets`)

const serversTemplate = `# Yours to edit. Each run of ` + "`postern deploy`" + ` lays this over the servers' sections of
# catalog/postern.yaml: mappings merge, null removes a key, and anything else replaces.
version: 1
# auth:
#   grants: [{if: '"staff" in caller.groups', scopes: [shop:read]}]
# write:
#   notify: {env: WEBHOOK_URL}
#   approvals: {operators: '"sre" in approver.groups'}
`

// object is a mapping on its way to JSON, which is YAML.
type object = map[string]any

func variable(name string) object { return object{"env": name} }

func keyFile(name string) object { return object{"file": secretsMount + name} }

// planSections starts from the author's sections, sets what a pod needs, and lays the operator's file over that.
func (p *plan) planSections() error {
	c := p.authored
	p.sections = c.Written.Keys.Without(func(e yamldoc.Entry) bool { return !slices.Contains(rootKeys, e.Name) })
	for _, path := range localKeys {
		p.set(path, nil)
	}
	if len(c.Scopes(config.ReadSide)) > 0 || len(c.Prompts()) > 0 {
		p.planServer(config.ReadSide)
	} else {
		p.set(read, nil)
	}
	if len(c.WriteTools()) > 0 {
		p.planServer(config.WriteSide)
	} else {
		p.set(write, nil)
	}
	if len(p.servers) == 0 {
		return fmt.Errorf("%s has no tool to serve; add one", p.Catalog)
	}
	if p.Login || p.at(login) != nil {
		p.planLogin()
	}
	if p.runs(write) {
		p.planWrites()
	}
	p.planAuth()
	if err := p.layServersFile(); err != nil || len(p.problems) > 0 {
		return err
	}
	isWriters := func(grant *yamldoc.Node) bool { return grant.Get("if").RawText() == p.Writers }
	if p.Writers != "" && p.runs(write) && !slices.ContainsFunc(p.at("auth.grants").Items(), isWriters) {
		return fmt.Errorf("`auth.grants` in %s or %s says who may write; leave out --writers", p.Catalog, p.path(serversFile))
	}
	config.Load(p.sections) // It notes the faults of the operator's file, with their lines there.
	return nil
}

func (p *plan) planServer(side config.Side) {
	name := side.String()
	p.servers = append(p.servers, name)
	p.set(name+".url", p.url("/"+name+"/mcp"))
	if len(p.authored.AccountsOf(side)) > 0 {
		p.set(name+".accounts_secret", keyFile([]string{keys.ReadAccounts, keys.WriteAccounts}[side]))
	} else {
		p.set(name+".accounts_secret", nil)
	}
}

func (p *plan) planWrites() {
	p.set("write.redis", variable(redisURL))
	p.set("write.secret", keyFile(keys.Secret))
	p.set("write.audit", object{"store": variable(auditDSN), "signing_key": keyFile(keys.AuditPrivate)})
	if p.at("write.approvals") == nil && !slices.ContainsFunc(p.authored.WriteTools(), func(t *catalog.Tool) bool { return t.Approval != nil }) {
		return
	}
	p.set("write.approvals.url", p.url("/approvals"))
	if p.runs(login) {
		p.set("write.approvals.client", nil)
	} else if p.at("write.approvals.client") == nil {
		p.set("write.approvals.client", object{"id": variable(pagesID), "secret": variable(pagesSecret)})
	}
}

func (p *plan) planLogin() {
	p.servers = append(p.servers, login)
	p.set("login.url", p.url("/login"))
	if p.at("read.accounts_secret") != nil || p.at("write.accounts_secret") != nil {
		p.set("login.internal", object{"url": "http://" + p.Release + "-login:8084"})
	} else {
		p.set("login.internal", nil)
	}
	p.set("login.redis", variable(loginRedisURL))
	p.set("login.secret", keyFile(keys.LoginSecret))
	p.set("login.provider.url", p.Issuer)
	if p.at("login.provider.client") == nil {
		p.set("login.provider.client", object{"id": variable(providerID), "secret": variable(providerSecret)})
	}
}

func (p *plan) planAuth() {
	isIssuer := func(n *yamldoc.Node) bool { return n.Get("url").RawText() == p.Issuer }
	switch {
	case p.runs(login):
		p.set("auth.issuers", nil)
	case !slices.ContainsFunc(p.at("auth.issuers").Items(), isIssuer):
		p.set("auth.issuers", []object{{"url": p.Issuer}})
	}
	if slices.ContainsFunc(p.authored.ReadTools(), func(t *catalog.Tool) bool { return t.Proves != nil }) {
		p.set("auth.proof_key", keyFile(keys.ProofKey))
	} else {
		p.set("auth.proof_key", nil)
	}
	if p.at("auth.grants") != nil {
		return
	}
	grants := []object{}
	for side, rule := range []string{"true", p.Writers} {
		if scopes := p.authored.Scopes(config.Side(side)); rule != "" && len(scopes) > 0 {
			grants = append(grants, object{"if": rule, "scopes": scopes})
		}
	}
	p.set("auth.grants", grants)
}

func (p *plan) layServersFile() error {
	content, err := os.ReadFile(p.path(serversFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	patch := yamldoc.Parse(p.path(serversFile), content, &p.problems).Only(append([]string{"version"}, rootKeys...)...)
	if !patch.IsMapping() {
		return nil
	}
	before := p.sections
	p.sections = p.sections.Patch(patch.Without(func(e yamldoc.Entry) bool { return e.Name == "version" }))
	for _, server := range []string{read, write, login} {
		if before.Get(server).IsMapping() != p.at(server).IsMapping() {
			p.refuse(patch.Entry(server).Key, "this would add or remove a server, which the catalog's tools and --login decide; remove it")
		}
	}
	return nil
}

// at returns what the sections have at a dotted path, or nil.
func (p *plan) at(path string) *yamldoc.Node { return at(p.sections, path) }

func at(n *yamldoc.Node, path string) *yamldoc.Node {
	for name := range strings.SplitSeq(path, ".") {
		n = n.Get(name)
	}
	return n
}

// set replaces what is at a dotted path. Nil removes it.
func (p *plan) set(path string, v any) {
	before := p.at(path)
	if before != nil {
		p.patch(path, nil)
	}
	if v != nil {
		p.patch(path, v)
	}
	if before != nil && !same(before, p.at(path)) {
		p.replaced = append(p.replaced, path)
	}
}

func (p *plan) patch(path string, v any) {
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		v = object{name: v}
	}
	text, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		p.refuse(p.sections, "%s: %v; give the flag as UTF-8 text", path, err)
		return
	}
	p.sections = p.sections.Patch(yamldoc.Parse("postern deploy", text, &p.problems))
}
