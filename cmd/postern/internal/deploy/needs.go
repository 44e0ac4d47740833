package deploy

import (
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// need is something outside the catalog that some servers' pods must have.
type need struct {
	servers []string
	// place is the catalog's key, such as shop.reader.dsn.
	place string
	// One is set: a key of the servers' Secrets, a path to mount, or a program for their images.
	key, mount, program string

	at *yamldoc.Node
	// isLogin is set for a backend's login, which a read and a write tool may not share.
	isLogin bool
}

// generated are the keys of a Secret that `postern keygen` makes.
var generated = []string{keys.Secret, keys.AuditPrivate, keys.ProofKey, keys.LoginSecret, keys.ReadAccounts, keys.WriteAccounts}

// These match the end of a setting's place.
var (
	secretPlace  = regexp.MustCompile(`\.((introspection\.secret\.)(read|write)|secret|previous_secrets|password|bearer|(header|query)\.value|tls\.key|signing_key|proof_key|accounts_secret|notify|notify\.url)$`)
	addressPlace = regexp.MustCompile(`\.(url|token_url|authorize_url|issuer|mcp|redis|store|dsn)$`)
	pemPlace     = regexp.MustCompile(`\.tls\.(cert|key|ca)$`)
	// secretName is for a header or a program's variable, whose name is all that tells a secret.
	secretName = regexp.MustCompile(`(?i)\.(headers|env)\.[^.]*(token|secret|password|passwd|authorization|cookie|(api|access|secret|private|subscription)[-_]?key)$`)
	// textPlace is a mapping whose keys are the author's own, and whose values are plain text.
	textPlace = regexp.MustCompile(`\.(parameters|require|claims|grants|rate_limit)$`)

	secretKey = regexp.MustCompile(`^[\w-][\w.-]{0,252}$`)
)

// findNeeds goes through every setting, and refuses those that cannot go to a pod.
func (p *plan) findNeeds() {
	for _, section := range []string{"auth", login, read, write} {
		walk(section, p.at(section), func(place string, n *yamldoc.Node) { p.setting(place, n, p.serversOf(place)) })
	}
	own := len(p.needs)
	users := map[*catalog.Credential][]string{}
	for i, tools := range [][]*catalog.Tool{p.authored.ReadTools(), p.authored.WriteTools()} {
		for _, credential := range slices.Concat(backend.Credentials(tools, false), backend.Credentials(tools, true)) {
			users[credential] = slices.Compact(append(users[credential], []string{read, write}[i]))
		}
	}
	for _, service := range p.authored.Services {
		p.service(service, users)
	}
	p.keepApart(p.needs[:own], p.needs[own:])
}

// serversOf names the servers that resolve a setting of the sections.
func (p *plan) serversOf(place string) []string {
	section, _, _ := strings.Cut(place, ".")
	servers := []string{section}
	switch {
	case section == "auth" && (strings.HasSuffix(place, ".read") || strings.HasSuffix(place, ".write")):
		servers = []string{path.Ext(place)[1:]}
	case section == "auth":
		servers = []string{read, write}
	case place == "login.url" || place == "login.internal.url":
		servers = []string{read, write, login}
	case place == section+".url" || place == section+".accounts_secret" || place == "write.approvals.url" || strings.HasPrefix(place, "write.approvals.client."):
		servers = append(servers, login)
	}
	return slices.DeleteFunc(servers, func(server string) bool { return !p.runs(server) })
}

func (p *plan) service(s *catalog.Service, users map[*catalog.Credential][]string) {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.Credentials)) {
		servers, keys, place := users[s.Credentials[name]], s.Written.Keys.Get("credentials").Get(name), s.Name+"."+name
		all = append(all, servers...)
		switch s.Type {
		case catalog.SQLite:
			p.local(place+".dsn", keys.Get("dsn"), servers, "a SQLite file", "move the data to PostgreSQL or MySQL, or write the absolute path at which you will mount it")
		case catalog.Files:
			p.local(place+".root", keys.Get("root"), servers, "a folder", "write the absolute path at which you will mount it")
		default:
			for _, e := range keys.Get("env").Entries() {
				// The image sets these, and a Secret would override them.
				if !slices.Contains([]string{"PATH", "HOME"}, e.Value.Get("env").RawText()) {
					p.setting(place+".env."+e.Name, e.Value, servers)
				}
			}
			walk(place, keys.Without(func(e yamldoc.Entry) bool { return e.Name == "env" }), func(place string, n *yamldoc.Node) {
				if need := p.setting(place, n, servers); need != nil && keys.Get("token_exchange") == nil {
					need.isLogin = secretPlace.MatchString(place) || strings.HasSuffix(place, ".dsn")
				}
			})
		}
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	p.setting(s.Name+".url", s.Written.Keys.Get("url"), all)
	for _, header := range s.Written.Keys.Get("headers").Entries() {
		p.setting(s.Name+".headers."+header.Name, header.Value, all)
	}
	if command := s.Written.Keys.Get("command"); command != nil {
		p.needs = append(p.needs, &need{servers: all, place: s.Name + ".command", program: command.Texts()[0]})
	}
}

// walk visits each value that may be a setting.
func walk(place string, n *yamldoc.Node, visit func(place string, n *yamldoc.Node)) {
	switch {
	case n == nil || (textPlace.MatchString(place) && strings.Count(place, ".") != 1) || place == "auth.grants":
	case n.IsList():
		for _, item := range n.Items() {
			walk(place, item, visit)
		}
	case n.IsMapping() && n.Get("env").RawText()+n.Get("file").RawText() == "":
		for _, e := range n.Entries() {
			walk(place+"."+e.Name, e.Value, visit)
		}
	default:
		visit(place, n)
	}
}

// setting notes what the servers need for one, and returns that, if anything. No refusal quotes a value.
func (p *plan) setting(place string, n *yamldoc.Node, servers []string) *need {
	found := &need{servers: servers, place: place, key: n.Get("env").RawText(), at: n}
	file, text := n.Get("file").RawText(), strings.TrimSpace(n.RawText())
	if pemPlace.MatchString(place) && text != "" && !strings.Contains(text, "-----BEGIN") {
		file, text = text, ""
	}
	switch {
	case text != "":
		p.literal(place, n, text)
		return nil
	case file == "":
	case !path.IsAbs(file):
		p.refuse(n, "%s is in a file of this machine, which a pod would lack; write {env: NAME}, and the Secret will ask for it", place)
	case path.Dir(file)+"/" == secretsMount:
		found.key = path.Base(file)
	default:
		found.mount = file
	}
	if found.key+found.mount == "" {
		return nil
	}
	if found.key != "" && !secretKey.MatchString(found.key) {
		p.refuse(n, "a Secret cannot have this key; use letters, digits, _, - and, after the first, dots")
	}
	p.needs = append(p.needs, found)
	return found
}

// literal refuses a value that is written in place, if it is a secret or an address of this machine.
func (p *plan) literal(place string, n *yamldoc.Node, text string) {
	const fix = "write {env: NAME}, and the Secret will ask for it"
	u, err := url.Parse(text)
	switch {
	case secretPlace.MatchString(place) || secretName.MatchString(place) || (err == nil && hasPassword(u) && !addressPlace.MatchString(place)):
		p.refuse(n, "%s is a secret, and every pod and your repository would hold it; %s", place, fix)
	case !addressPlace.MatchString(place) || strings.HasPrefix(text, "sqlite:"):
	case err != nil || u.Host == "" || hasPassword(u):
		p.refuse(n, "%s may hold a password, and every pod and your repository would hold it; %s", place, fix)
	case isLoopback(u):
		p.refuse(n, "%s is on loopback, which in a pod is the pod itself; give its real address, or %s", place, fix)
	}
}

func hasPassword(u *url.URL) bool {
	_, has := u.User.Password()
	return has || u.Query().Has("password")
}

// local is for a setting whose value is the path of a file or a folder.
func (p *plan) local(place string, n *yamldoc.Node, servers []string, what, fix string) {
	mount := strings.TrimSpace(n.RawText())
	if n.IsMapping() {
		p.setting(place, n, servers)
		mount = what + ", at the path that you give"
	} else if !path.IsAbs(mount) {
		p.refuse(n, "%s is %s of this machine, which a pod would lack; %s, or {env: NAME} for that path", place, what, fix)
	}
	p.needs = append(p.needs, &need{servers: servers, place: place, mount: mount})
}

// keepApart refuses a key that would give one server another's power.
func (p *plan) keepApart(ofSections, ofServices []*need) {
	owners, logins := map[string]*need{}, map[string]*need{}
	for _, n := range ofSections {
		if n.key != "" && !addressPlace.MatchString(n.place) || slices.Contains([]string{redisURL, auditDSN, loginRedisURL}, n.key) {
			owners[n.key] = n
		}
	}
	for _, n := range ofServices {
		if n.isLogin && n.key != "" && slices.Contains(n.servers, write) {
			logins[n.key] = n
		}
	}
	for _, n := range ofServices {
		if owner := owners[n.key]; owner != nil {
			p.refuse(n.at, "%s is also the key of %s in the servers' Secrets; choose another name", n.key, owner.place)
		} else if slices.Contains(generated, n.key) {
			p.refuse(n.at, "%s is the name of one of the servers' own keys; choose another name", n.key)
		} else if writer := logins[n.key]; writer != nil && writer != n && slices.Contains(n.servers, read) {
			p.refuse(n.at, "%s is also %s, so the read server would hold a login that writes; give each its own name", n.key, writer.place)
		}
	}
}

// keysOf returns what one server's Secret must have, each key once.
func (p *plan) keysOf(server string) []*need {
	var found []*need
	seen := map[string]bool{"": true}
	for _, n := range p.needs {
		if slices.Contains(n.servers, server) && !seen[n.key] {
			found, seen[n.key] = append(found, n), true
		}
	}
	return found
}
