package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	choiceComment = "CHOOSE: does a write that answers with %s always leave things as they were? If so, take the # off the " +
		"next line, and the model sees the error and can correct its call. Until then each such write is `unknown`, and waits for an operator."
	choiceNote = "a write that answers with %s will wait for an operator. If such a write always leaves things as they were, " +
		"take the # off `effect: none`, at CHOOSE in the catalog, and the model can correct its own call"
)

// offersChoice reports whether the draft asks its author about `effect: none`.
func (o *Offer) offersChoice(tools []Tool) bool {
	return o.source.Defaults[Write].Get("errors") != nil && slices.ContainsFunc(tools, func(t Tool) bool { return t.Side == Write })
}

// doubtfulRule is the entry of `errors` that the choice is about.
func (o *Offer) doubtfulRule() value.Object {
	rules, _ := o.source.Defaults[Write].Get("errors").(value.List)
	last, _ := rules[len(rules)-1].(value.Object)
	return last
}

// worded names the replies that leave a write in doubt.
func (o *Offer) worded(format string) string {
	statuses, _ := o.doubtfulRule().Get("status").(value.List)
	if statuses == nil {
		return fmt.Sprintf(format, "an error")
	}
	return fmt.Sprintf(format, "the status "+strings.ReplaceAll(strings.Trim(value.Text(statuses), "[]"), ",", " or "))
}

// printDefaults takes the names of the credentials that were declared.
func (o *Offer) printDefaults(p *page, sides, declared []string) {
	var all page
	for _, side := range sides {
		keys := o.source.Defaults[side]
		if slices.Contains(declared, logins[side]) {
			keys = append(value.Object{{Name: "credential", Value: value.String(logins[side])}}, keys...)
		}
		rules, _ := keys.Get("errors").(value.List)
		if side != Write || len(rules) == 0 {
			if len(keys) > 0 {
				all.entry(3, side+":", keys)
			}
			continue
		}
		all.line(3, side+":")
		all.block(4, keys.Without("errors"))
		all.line(4, "errors:")
		for _, rule := range rules[:len(rules)-1] {
			all.entry(5, "-", rule)
		}
		all.item(5, o.doubtfulRule())
		all.comment(6, o.worded(choiceComment))
		all.comment(6, "effect: none")
	}
	if all.Len() > 0 {
		p.line(2, "defaults:")
		p.WriteString(all.String())
	}
}
