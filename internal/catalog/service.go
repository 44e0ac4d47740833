package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Type is a kind of backend.
type Type string

// The kinds of backend.
const (
	Postgres Type = "postgres"
	MySQL    Type = "mysql"
	SQLite   Type = "sqlite"
	HTTPAPI  Type = "http"
	Upstream Type = "mcp"
	Files    Type = "files"
)

// IsSQL reports whether the backend is a database.
func (t Type) IsSQL() bool { return t == Postgres || t == MySQL || t == SQLite }

// action is the key of a step that reaches this kind of backend.
func (t Type) action() string {
	switch {
	case t.IsSQL():
		return "sql"
	case t == Files:
		return "file"
	default:
		return string(t)
	}
}

// Service is one backend, and the namespace of its tools.
type Service struct {
	Name        string
	Description string
	Type        Type
	Credentials map[string]*Credential
	Tools       []*Tool
	Resources   []*Resource
	Prompts     []*Prompt

	// URL and Headers are for an HTTP API or a remote upstream.
	URL         setting.Setting
	Headers     []Named
	Idempotency *Idempotency
	// Command starts an upstream as a child process, in Dir.
	Command []string
	Dir     string
	// Receipts is the table that lets an interrupted SQL write settle itself, if there is one.
	Receipts string

	Written *Written

	// address is the keys that say where requests go and what they carry, for each tool's digest.
	address value.Value
}

// portableName is what every MCP client accepts as a tool's name.
var portableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// loadServices declares every service before any tool, since a step may name another service.
func (l *loader) loadServices(entries []yamldoc.Entry) {
	first := map[string]*yamldoc.Node{}
	nodes := map[*Service]*yamldoc.Node{}
	for _, entry := range entries {
		if earlier := first[entry.Name]; earlier != nil {
			entry.Key.Breaks(rule.NameCollision, "the service %s is already declared at %s; rename one, or join them", entry.Name, earlier.Place())
			continue
		}
		first[entry.Name] = entry.Key
		service, n := loadService(entry)
		if service == nil {
			l.unusable = append(l.unusable, entry.Name)
			continue
		}
		service.Written = loadWritten(entry.Key, n, l.catalog.Written)
		refuseHidden(n.Get("description"), n.Get("resources"), n.Get("prompts"))
		l.catalog.Services, nodes[service] = append(l.catalog.Services, service), n
	}
	if l.overToolLimit(nodes) {
		return
	}
	for _, service := range l.catalog.Services {
		for _, side := range []string{"read", "write"} {
			for _, entry := range nodes[service].Get(side).Entries() {
				if entry.Value.IsMapping() {
					l.noteProver(service, side == "read", entry, withDefaults(entry.Value, nodes[service].Get("defaults").Get(side)))
				}
			}
		}
	}
	for _, service := range l.catalog.Services {
		n := nodes[service]
		sides := n.Get("defaults").Only("read", "write")
		for _, side := range []string{"read", "write"} {
			defaults := checkToolKeys(sides.Get(side), side == "read")
			for _, entry := range n.Get(side).Entries() {
				if !entry.Value.IsMapping() {
					entry.Key.Errorf("a tool is a mapping; indent its keys under its name")
					continue
				}
				service.Tools = append(service.Tools, l.loadTool(service, side == "read", entry, defaults))
			}
		}
	}
	l.loadResources(nodes)
	l.loadPrompts(nodes)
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

// loadService returns the service and its keys, or nil if the type is
// unusable, as nothing below it can then be judged.
func loadService(entry yamldoc.Entry) (*Service, *yamldoc.Node) {
	if !portableName.MatchString(entry.Name) {
		entry.Key.Breaks(rule.NameRejected, "%q cannot start a tool's name; use letters, digits, _ and -", entry.Name)
	}
	n := entry.Value
	if n.Get("type") == nil {
		// A misspelled `type` is found here.
		n = config.Only(n, serviceKeys+" url headers idempotency command receipts")
	}
	service := &Service{
		Name:        entry.Name,
		Type:        yamldoc.OneOf(n.Need("type", "write postgres, mysql, sqlite, http, mcp or files"), "", Postgres, MySQL, SQLite, HTTPAPI, Upstream, Files),
		Credentials: map[string]*Credential{},
		Dir:         n.Dir(),
	}
	if service.Type == "" {
		return nil, nil
	}
	n = service.loadAddress(n)
	service.address = n.Without(func(e yamldoc.Entry) bool {
		return !slices.Contains([]string{"type", "url", "headers", "idempotency", "command"}, e.Name)
	}).Value()
	service.Description = strings.TrimSpace(n.Get("description").Text())
	credentials := n.Need("credentials", "name each login that the tools use")
	if credentials != nil && credentials.IsEmpty() && !credentials.IsList() {
		credentials.Errorf("no credential is named; add one for the tools to use")
	}
	for _, credential := range credentials.Entries() {
		service.Credentials[credential.Name] = loadCredential(service, credential)
	}
	return service, n
}

const serviceKeys = "description type credentials defaults read write resources prompts waive"

// loadAddress checks the service's keys, and reads those that say where it is.
func (s *Service) loadAddress(n *yamldoc.Node) *yamldoc.Node {
	switch {
	case s.Type == Upstream && n.Get("command") != nil:
		n = config.Only(n, serviceKeys+" command")
		s.Command = loadCommand(n.Get("command"))
		return n
	case s.Type == Upstream:
		n = config.Only(n, serviceKeys+" url headers command")
	case s.Type == HTTPAPI:
		n = config.Only(n, serviceKeys+" url headers idempotency")
		s.Idempotency = loadIdempotency(n.Get("idempotency"))
	case s.Type.IsSQL():
		n = config.Only(n, serviceKeys+" receipts")
		s.Receipts = loadTableName(n.Get("receipts"))
		return n
	default:
		return config.Only(n, serviceKeys)
	}
	s.URL = config.CheckedSetting(n.Need("url", "give the service's address"), setting.Setting.ResolveURL)
	s.Headers = loadHeaders(n.Get("headers"))
	return n
}

func (l *loader) findService(name *yamldoc.Node) *Service {
	if name.Text() == "" || slices.Contains(l.unusable, name.Text()) {
		return nil
	}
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
