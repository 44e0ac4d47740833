package catalog

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Service is one backend, and the namespace of its tools.
type Service struct {
	Name        string
	Description string
	Type        Type
	Credentials map[string]*Credential
	Tools       []*Tool
	Resources   []*Resource
	Prompts     []*Prompt

	Backend *spec.Backend
	spec.Service

	Written *Written

	// address is the keys that say where requests go and what they carry, for each tool's digest.
	address value.Value
}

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
	if !config.PortableName.MatchString(entry.Name) {
		entry.Key.Breaks(rule.NameRejected, "%q cannot start a tool's name; use letters, digits, _ and -", entry.Name)
	}
	n := entry.Value
	if n.Get("type") == nil {
		// A misspelled `type` is found here.
		n = n.Only(anyServiceKeys()...)
	}
	service := &Service{Name: entry.Name, Type: loadType(n), Credentials: map[string]*Credential{}}
	if service.Backend = backends[service.Type]; service.Backend == nil {
		return nil, nil
	}
	n = n.Only(slices.Concat(serviceKeys, service.Backend.ServiceKeys(n))...)
	service.Service = service.Backend.Service(n)
	service.address = n.Without(func(e yamldoc.Entry) bool {
		return !slices.Contains([]string{"type", "url", "headers", "idempotency", "command"}, e.Name)
	}).Value()
	service.Description = strings.TrimSpace(n.Get("description").Text())
	n.Get("imported").Text()
	credentials := n.Need("credentials", "name each login that the tools use")
	if credentials != nil && credentials.IsEmpty() && !credentials.IsList() {
		credentials.Errorf("no credential is named; add one for the tools to use")
	}
	for _, credential := range credentials.Entries() {
		service.Credentials[credential.Name] = loadCredential(service, credential)
	}
	return service, n
}

var serviceKeys = strings.Fields("description type credentials defaults read write resources prompts waive imported")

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
