package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Reserve keeps the names of parameters that are yet to be added from any that has to be renamed.
func (d *Draft) Reserve(params ...Param) {
	for _, p := range params {
		d.reserved = append(d.reserved, p.Name)
	}
}

// taken also holds what the gateway adds only once the author writes `returns` or a gate.
func (d *Draft) taken(name string) bool {
	own := []string{"proof", "confirmation", "idempotency_key", "repeat_of", "after"}
	if d.reads {
		own = []string{"proof", "limit", "cursor", "section"}
	}
	_, declared := d.arguments.Lookup(name)
	return declared || slices.Contains(own, name)
}

// keepsSense matches a name that says the same once its marks are underscores.
var keepsSense = regexp.MustCompile(`^([\w-]{0,64}|[\w$.\[\] -]{0,48})$`)

// operators spells the marks that are all that tells Sent< from Sent>.
var operators = strings.NewReplacer("<=", " lte ", ">=", " gte ", "!=", " not ", "<>", " not ", "<", " lt ", ">", " gt ", "!", " not ", "~", " like ")

func (d *Draft) argumentName(p Param) string {
	if portable.MatchString(p.Name) && !d.taken(p.Name) {
		return p.Name
	}
	const room = 48
	taken := func(name string) bool { return d.taken(name) || slices.Contains(d.reserved, name) }
	name := cmp.Or(stem(operators.Replace(p.Name), room), "value")
	if taken(name) {
		name = cmp.Or(stem(p.In, 8), "source") + "_" + name
	}
	for n, base := 2, name; taken(name); n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	return name
}
