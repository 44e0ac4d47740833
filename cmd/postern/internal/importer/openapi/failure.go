package openapi

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/text/said"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const usualWords = "${said(steps.last)}"

// usualRefusals are drafted whatever a document lists, since few list all.
var usualRefusals = []int{400, 403, 404, 409, 422, 500}

// unworded keeps the gateway's own words: for a login that is refused, for a wait, and for what a proxy answers.
var unworded = []int{401, 407, 408, 429, 444, 460, 499, 502, 504}

// refusals is how an API refuses, on one side.
type refusals struct {
	statuses []int
	// words is the template that shows what it said.
	words  string
	writes bool
}

// refusalsOf goes by all the operations of a side, so that it stays the same whichever are picked.
func refusalsOf(operations []*operation, reads bool) refusals {
	all, votes := refusals{statuses: slices.Clone(usualRefusals), words: usualWords, writes: !reads}, map[string]int{}
	for _, o := range operations {
		if o.reads() != reads || o.doc.inTime() != nil {
			continue
		}
		for _, response := range object(o.keys.Get("responses")) {
			if code, _ := strconv.Atoi(response.Name); code >= 400 && code <= 599 && !slices.Contains(all.statuses, code) && !slices.Contains(unworded, code) {
				all.statuses = append(all.statuses, code)
			}
		}
		if words := o.errorWords(); words != "" {
			if votes[words]++; votes[words] > votes[all.words] {
				all.words = words
			}
		}
	}
	slices.Sort(all.statuses)
	return all
}

// notWords matches the members of an error that are for a programmer.
var notWords = regexp.MustCompile(`trace|stack|exception|debug|url|uri|href|link|time|date|id$|^(status|type|object|path|instance)$`)

// errorWords is the template for an operation's errors, or "" if the document does not describe them.
func (o *operation) errorWords() string {
	const mostMembers = 3
	words, members := "", map[string]bool{}
	for _, response := range object(o.keys.Get("responses")) {
		if response.Name != "default" && !strings.HasPrefix(response.Name, "4") {
			continue
		}
		keys, _ := o.doc.follow(response.Value)
		_, schema := o.content(keys)
		properties := o.doc.outline(schema).properties
		if slices.ContainsFunc(names(properties), said.Reads) {
			words = usualWords
			continue
		}
		for _, property := range properties {
			if len(members) < mostMembers && !notWords.MatchString(folded(property.Name)) && importer.IsSelectable(property.Name) &&
				slices.Contains([]string{"string", "array", "object"}, o.doc.outline(property.Value).kind()) {
				members[property.Name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		words = strings.TrimPrefix(words+"; ${"+selecting(replyBody, name)+"}", "; ")
	}
	return words
}

var leads = map[tool.Code]string{
	tool.InvalidArguments: "Correct the values.", tool.Forbidden: "Not allowed: tell the user.", tool.NotFound: "Not found: check the arguments.",
	tool.Rejected: "Refused: tell the user.", tool.TooLarge: "Send less.", tool.Unavailable: "It failed: try again later.",
}

// rules keep the code that each status has anyway. A status that leaves a write in doubt
// stands apart from one that does not, for the author to vouch for, and the 5xx come last.
func (f refusals) rules() value.List {
	var kinds []status.Meaning
	statuses := map[status.Meaning]value.List{}
	for _, code := range f.statuses {
		kind := status.Meaning{Code: status.Of(code).Code, NoEffect: f.writes && status.Of(code).NoEffect}
		if statuses[kind] == nil {
			kinds = append(kinds, kind)
		}
		statuses[kind] = append(statuses[kind], value.Int(code))
	}
	var rules value.List
	for _, kind := range kinds {
		rules = append(rules, mapping("status", statuses[kind]).With("code", value.String(kind.Code)).
			With("message", value.String(leads[kind.Code]+" The API said: "+f.words)))
	}
	return rules
}

// ownErrors is nil for a tool that its side's rules serve. Its own replace those, and so repeat them.
func (r *request) ownErrors(reply reply) value.Value {
	usual := r.service.writes
	if r.reads() {
		usual = r.service.reads
	}
	own := usual
	if words := r.errorWords(); words != "" {
		own.words = words
	}
	rules := r.failureRules(reply)
	if rules == nil && own.words == usual.words {
		return nil
	}
	if !r.reads() {
		r.draft.Notef("its own `errors` replace the service's, so make the choice of `effect: none` here too")
	}
	return append(rules, own.rules()...)
}

// failureRules is for a write whose successful reply has a place to report a failure.
func (r *request) failureRules(reply reply) value.List {
	var signs []string
	for _, property := range r.doc.outline(reply.schema).properties {
		at, kind := selecting(replyBody, property.Name), r.doc.outline(property.Value).kind()
		switch isError := slices.Contains(catalog.ErrorMembers, property.Name); {
		case kind == "boolean" && slices.Contains(catalog.SuccessFlags, property.Name):
			signs = append(signs, at+" == false")
		case kind == "boolean" && isError:
			signs = append(signs, at+" == true")
		case isError && slices.Contains([]string{"array", "object", "string"}, kind):
			signs = append(signs, fmt.Sprintf("size(%s) > 0", at))
		}
	}
	if signs == nil || r.reads() {
		return nil
	}
	r.draft.Notef("a 2xx may report a failure, which leaves the write unknown; add `effect: none` to the first of its `errors` if the API then changes nothing")
	condition := strings.Join(signs, " || ")
	if len(signs) > 1 {
		condition = "(" + condition + ")"
	}
	return value.List{mapping("if", value.String("steps.last.status < 300 && "+condition)).
		With("message", value.String("It failed: tell the user. The API said: "+usualWords))}
}
