package catalog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// The names of the write server's own tools. It has Withdraw only if a tool asks for approval.
const (
	GetOperation = "postern_get_operation"
	Withdraw     = "postern_withdraw_request"
)

// Tool is one compiled tool.
type Tool struct {
	tool.Tool
	// Does is the part of the description that is for people too.
	Does     string
	Service  *Service
	Args     *args.Schema
	Steps    []*Step
	Returns  Returns
	Errors   []ErrorRule
	Timeout  time.Duration
	MaxBytes int
	// Digest identifies the tool's definition in the audit chain.
	Digest string
	// Uses is what the tool's steps, result and errors read.
	Uses Uses
	// Expressions is all of the tool's, for the linter.
	Expressions []*expr.Expr

	About About
	Gates
	Proves *Proves

	// Effect is nil for a read tool. In a task it is the first.
	Effect *Effect
	// Stages is set on a task: a write with several effects, or with an `undo`. Stage is set on each of them.
	Stages     []*Tool
	Stage      *Stage
	Locks      []*expr.Template
	Duplicates Duplicates
	Settle     *Settle
	Plan       Plan

	Written  *Written
	declared *yamldoc.Node
}

// Place is where the tool is declared.
func (t *Tool) Place() string { return t.declared.Place() }

const (
	toolKeys = "name does use_when not_for scope credential args bind sql http mcp file go safe steps if_none succeeded_if returns errors timeout max_bytes " +
		"about allow proves requires rate_limit waive imported"
	writeKeys = " rows undo destructive locks duplicates settle preview confirm budget approval"
)

func checkToolKeys(n *yamldoc.Node, readOnly bool) *yamldoc.Node {
	if !readOnly {
		return config.Only(n, toolKeys+writeKeys)
	}
	return config.Only(n.Without(func(e yamldoc.Entry) bool {
		misplaced := slices.Contains(strings.Fields(writeKeys), e.Name)
		if misplaced {
			e.Key.Errorf("`%s` is for write tools; remove it, or move the tool under `write`", e.Name)
		}
		return misplaced
	}), toolKeys)
}

func (l *loader) loadTool(service *Service, readOnly bool, entry yamldoc.Entry, defaults *yamldoc.Node) *Tool {
	before := len(l.problems)
	n := withDefaults(checkToolKeys(entry.Value, readOnly), defaults)
	t := &Tool{
		Tool: tool.Tool{
			Name:        l.claimName(service, entry, n.Get("name")),
			Description: describe(n),
			Scope:       toolScope(service, readOnly, entry, n),
			ReadOnly:    readOnly,
			Destructive: !readOnly && n.Get("destructive").Bool(true),
		},
		Does:     strings.TrimSpace(n.Get("does").RawText()),
		Service:  service,
		Timeout:  n.Get("timeout").Duration(10*time.Second, time.Millisecond, time.Hour),
		MaxBytes: n.Get("max_bytes").Bytes(32<<10, 512, 16<<20),
		Digest:   fmt.Sprintf("sha256:%x", sha256.Sum256(value.Canonical(value.List{withoutNotes(n).Value(), service.address}))),
		Written:  loadWritten(entry.Key, n, service.Written),
		declared: entry.Key,
	}
	refuseHiddenInTool(n)
	n.Get("imported").Text()
	declared := l.loadArguments(n.Get("args"))
	known := expr.NewScope(expr.Fields{"args": argumentsType(declared), "caller": expr.Caller})
	known = l.loadRequires(t, n.Get("requires"), known)
	t.About = loadAbout(n.Get("about"), declared, known)
	scope := l.loadGates(t, n, declared, known)
	if readOnly {
		scope = scope.With("page", pageType)
	} else {
		scope = scope.With("operation", operationType)
		t.Locks = loadLocks(n.Get("locks"), known)
		t.Duplicates = loadDuplicates(n.Get("duplicates"), declared)
		t.Settle = l.loadSettle(t, n, n.Get("settle"), declared, scope, nil)
	}
	scope = l.loadSteps(t, n, declared, scope)
	t.Returns = loadReturns(t, n.Get("returns"), scope)
	t.Proves = l.loadProves(t, n.Get("proves"), scope)
	t.Errors = loadErrorRules(n.Get("errors"), entry.Value.Get("errors") == nil, scope.With("steps", t.anyReplies()))
	t.Args = l.compileArguments(t, n.Get("args"), declared)
	t.Expressions = scope.Compiled()
	t.markShown()
	t.traceUses()
	// An expression that did not compile hides what it reads.
	if len(l.problems) == before && !slices.ContainsFunc(t.Steps, (*Step).isStranded) {
		t.checkPaging()
		if !readOnly {
			t.findEffects(n)
		}
		if t.Stages == nil {
			t.planSessions()
		}
		t.checkCodes()
	}
	return t
}

// withDefaults fills in the keys that a tool does not set. Binds and `about` add up by name, and so do the rules of `allow`.
func withDefaults(n, defaults *yamldoc.Node) *yamldoc.Node {
	isWork := func(e yamldoc.Entry) bool { return e.Name == "steps" || slices.Contains(actionKeys, e.Name) }
	hasWork := slices.ContainsFunc(n.Entries(), isWork)
	if requires := n.Get("requires"); requires != nil && requires.RawText() == "none" {
		defaults = withoutProof(defaults)
	}
	for _, entry := range defaults.Entries() {
		own := n.Get(entry.Name)
		switch {
		case own == nil && (!hasWork || !isWork(entry)):
			n = n.With(entry)
		case (entry.Name == "bind" || entry.Name == "about") && own.IsMapping() && entry.Value.IsMapping():
			for _, bind := range own.Entries() {
				entry.Value = entry.Value.With(bind)
			}
			n = n.With(entry)
		case entry.Name == "allow" && own != nil:
			entry.Value = entry.Value.WithItems(slices.Concat(entry.Value.Items(), own.Items()))
			n = n.With(entry)
		case entry.Name == "bind" && own.IsEmpty():
			n = n.With(entry)
		}
	}
	return n
}

func (l *loader) claimName(service *Service, entry yamldoc.Entry, own *yamldoc.Node) string {
	name, at := service.Name+"_"+entry.Name, entry.Key
	if own != nil {
		name, at = own.Text(), own
	}
	switch earlier := l.names[name]; {
	case name == "" || (own == nil && !config.PortableName.MatchString(service.Name)):
		// The fault is noted where it lies.
	case !config.PortableName.MatchString(name):
		at.Breaks(rule.NameRejected, "clients reject the name %q; use at most 64 letters, digits, _ and -", name)
	case name == GetOperation || name == Withdraw:
		at.Breaks(rule.NameCollision, "%s is the gateway's own tool; choose another name", name)
	case earlier != nil:
		entry.Key.Breaks(rule.NameCollision, "the name %s is already taken at %s; rename one of them", name, earlier.Place())
	default:
		l.names[name] = entry.Key
	}
	return name
}

func describe(n *yamldoc.Node) string {
	lines := []string{strings.TrimSpace(n.Need("does", "say in one sentence what the tool does").Text())}
	for _, part := range []struct{ key, label string }{{"use_when", "Use when: "}, {"not_for", "Not for: "}} {
		if text := strings.TrimSpace(n.Get(part.key).Text()); text != "" {
			lines = append(lines, part.label+text)
		}
	}
	return strings.Join(lines, "\n")
}

// toolScope gives each write tool its own scope, so a new one does not ride on an old grant.
func toolScope(service *Service, readOnly bool, entry yamldoc.Entry, n *yamldoc.Node) string {
	// Without a `name`, a key that makes no scope is already refused as a name.
	switch own, named := n.Get("scope"), n.Get("name") != nil; {
	case own != nil:
		return config.LoadScope(own)
	case readOnly:
		return service.Name + ":read"
	case entry.Name == "read" || (named && !config.ScopeToken.MatchString(entry.Name)):
		entry.Key.Errorf("`%s` does not make a scope of its own for a write tool; rename the tool, or set `scope`", entry.Name)
	}
	return service.Name + ":" + entry.Name
}
