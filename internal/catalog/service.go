package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/setting"
	"github.com/postern-mcp/postern/internal/yamldoc"
)

// Type is a kind of backend.
type Type string

// The kinds of backend.
const (
	Postgres Type = "postgres"
	SQLite   Type = "sqlite"
)

// Service is one backend, and the namespace of its tools.
type Service struct {
	Name        string
	Description string
	Type        Type
	Credentials map[string]*Credential
	Tools       []*Tool
}

// Credential is one way in to a service.
type Credential struct {
	Service *Service
	Name    string
	// DSN is a database's address and login, or a SQLite file's path.
	DSN setting.Setting
}

func (c *Credential) String() string { return c.Service.Name + "." + c.Name }

// portableName is what every MCP client accepts as a tool's name.
var portableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// loadServices declares every service before any tool, since a step may name another service.
func (l *loader) loadServices(entries []yamldoc.Entry) {
	first := map[string]*yamldoc.Node{}
	nodes := map[*Service]*yamldoc.Node{}
	for _, entry := range entries {
		if earlier := first[entry.Name]; earlier != nil {
			entry.Key.Errorf("the service %s is already declared at %s; rename one, or join them", entry.Name, earlier.Place())
			continue
		}
		first[entry.Name] = entry.Key
		if service := loadService(entry); service != nil {
			l.catalog.Services = append(l.catalog.Services, service)
			nodes[service] = entry.Value
		}
	}
	if l.overToolLimit(nodes) {
		return
	}
	for _, service := range l.catalog.Services {
		n := nodes[service]
		n.Get("defaults").Only("read", "write")
		for _, side := range []string{"read", "write"} {
			defaults := n.Get("defaults").Get(side)
			checkToolKeys(defaults, side == "read")
			for _, entry := range n.Get(side).Entries() {
				service.Tools = append(service.Tools, l.loadTool(service, side == "read", entry, defaults))
			}
		}
	}
}

// overToolLimit counts the tools before any is compiled, so the refusal is quick.
func (l *loader) overToolLimit(nodes map[*Service]*yamldoc.Node) bool {
	room := l.catalog.Limits.Tools
	for _, service := range l.catalog.Services {
		tools := slices.Concat(nodes[service].Get("read").Entries(), nodes[service].Get("write").Entries())
		if len(tools) > room {
			tools[room].Key.Errorf("the catalog has more than %d tools; split it, or raise `limits.tools`", l.catalog.Limits.Tools)
			return true
		}
		room -= len(tools)
	}
	return false
}

// loadService returns nil if the type is unusable, as nothing below it can then be judged.
func loadService(entry yamldoc.Entry) *Service {
	n := entry.Value
	if !portableName.MatchString(entry.Name) {
		entry.Key.Errorf("%q cannot start a tool's name; use letters, digits, _ and -", entry.Name)
	}
	kind := n.Need("type", "write postgres or sqlite")
	if slices.Contains([]string{"mysql", "http", "mcp", "files"}, kind.Text()) {
		notSupported(kind, "the type "+kind.Text())
		return nil
	}
	only(n, "description type credentials defaults read write", "receipts resources prompts")
	service := &Service{
		Name:        entry.Name,
		Description: strings.TrimSpace(n.Get("description").Text()),
		Type:        yamldoc.OneOf(kind, "", Postgres, SQLite),
		Credentials: map[string]*Credential{},
	}
	if service.Type == "" {
		return nil
	}
	for _, credential := range n.Need("credentials", "name each login that the tools use").Entries() {
		only(credential.Value, "dsn", "rate_limit")
		dsn := loadSetting(credential.Value.Need("dsn", "give the database's URL, or the SQLite file's path"))
		service.Credentials[credential.Name] = &Credential{Service: service, Name: credential.Name, DSN: dsn}
	}
	return service
}

func (l *loader) findService(name *yamldoc.Node) *Service {
	var names []string
	for _, service := range l.catalog.Services {
		if service.Name == name.Text() {
			return service
		}
		names = append(names, service.Name)
	}
	name.Errorf("there is no service `%s`; %s", name.Text(), yamldoc.Instead(name.Text(), names))
	return nil
}

// user is a tool that names a credential.
type user struct {
	tool *Tool
	at   *yamldoc.Node
}

// findCredential also keeps read and write tools from sharing one.
func (l *loader) findCredential(service *Service, name *yamldoc.Node, t *Tool) *Credential {
	credential := service.Credentials[name.Text()]
	if credential == nil {
		names := slices.Sorted(maps.Keys(service.Credentials))
		name.Errorf("%s has no credential `%s`; %s", service.Name, name.Text(), yamldoc.Instead(name.Text(), names))
		return nil
	}
	switch earlier, used := l.users[credential]; {
	case !used:
		l.users[credential] = user{tool: t, at: name}
	case earlier.tool.ReadOnly != t.ReadOnly && !credential.shareable():
		name.Errorf("the credential `%s` is named by both a read and a write tool (%s at %s); give each server its own",
			credential.Name, earlier.tool.Name, earlier.at.Place())
	}
	return credential
}

// shareable reports whether the read server gains no power by holding the credential.
func (c *Credential) shareable() bool { return c.Service.Type == SQLite }
