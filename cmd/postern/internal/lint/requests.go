package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// procedurePath matches /graphql, /rpc and /chat.postMessage, whose APIs answer most failures with 200.
var procedurePath = regexp.MustCompile(`(?i:graphql|rpc)(\.json|\.php)?/?$|/[a-z]+(\.[a-z]+)*\.[a-z]+[A-Z]\w*$`)

// checkSuccessRule asks a write how its success is told, where its status is unlikely to.
func (r *Report) checkSuccessRule(t *catalog.Tool) {
	readsBody := func(e catalog.ErrorRule) bool { return catalog.Uses(e.If.Uses()).Touch("steps") }
	for _, step := range t.AllSteps() {
		if step.Effect == nil || !step.Effect.Service.Backend.Remote || step.SucceededIf != nil || slices.ContainsFunc(t.Errors, readsBody) {
			continue
		}
		if isProcedure(step.Written().Get("http")) || slices.ContainsFunc(t.Uses, func(p expr.Path) bool { return readsVerdict(p) && mayBeOf(t, step, p) }) {
			r.warn(t.Written, rule.SuccessRule, step.Written(), "add `succeeded_if`, such as steps.last.body.ok == true, and an `errors` entry with `effect: none` for each refusal that changes nothing",
				"this service seems to report failures in a reply's body, and %s does not say how to read them", t.Name)
		}
	}
}

func isProcedure(request *yamldoc.Node) bool {
	body := request.Get("json")
	return procedurePath.MatchString(request.Get("path").RawText()) || body.Get("jsonrpc") != nil ||
		strings.HasPrefix(strings.TrimSpace(body.Get("query").RawText()), "mutation")
}

// mayBeOf tells, in a task, which effect's reply a path reads.
func mayBeOf(t *catalog.Tool, step *catalog.Step, path expr.Path) bool {
	if t.Stages == nil {
		return true
	}
	if path[0] == "item" || path[1] == "last" {
		return step == t.Steps[len(t.Steps)-1]
	}
	return path[1] == step.ID
}

func readsVerdict(path expr.Path) bool {
	last := path[len(path)-1]
	isTop := (path[0] == "item" && len(path) == 2) || (path[0] == "steps" && len(path) == 4)
	return isTop && (slices.Contains(catalog.SuccessFlags, last) || (path[0] == "item" && slices.Contains(catalog.ErrorMembers, last)))
}

// noteNumberedLists points at each list inside a map of a query or a form, as only the API can say how it wants one.
func (r *Report) noteNumberedLists(t *catalog.Tool) {
	for _, step := range t.AllSteps() {
		request := step.Written().Get("http")
		for _, fields := range []*yamldoc.Node{request.Get("query"), request.Get("form")} {
			if !fields.IsMapping() {
				continue
			}
			for _, field := range fields.Entries() {
				if hasInnerList(t.Written.Keys.Get("args"), field.Value) {
					r.note(t.Written, rule.NumberedList, field.Key, `keep it, unless the API wants the key repeated: then write it whole, as "a[b]"`,
						"a list inside `"+field.Name+"` is sent with numbers, as a[b][0]=1&a[b][1]=2")
				}
			}
		}
	}
}

// hasInnerList looks under a field's value, and into the schema of each argument that it passes on.
func hasInnerList(arguments, field *yamldoc.Node) bool {
	for n := range field.All() {
		name := strings.TrimSuffix(strings.TrimPrefix(n.RawText(), "${args."), "}")
		if n != field && n.IsList() {
			return true
		}
		if name == n.RawText() {
			continue
		}
		for schema := range arguments.Get(name).All() {
			if schema.Get("type").RawText() == "array" && (n != field || schema != arguments.Get(name)) {
				return true
			}
		}
	}
	return false
}
