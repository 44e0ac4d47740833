package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

// Every name in a grant is matched whole, so none can pass for a keyword.
const (
	grantQuoted  = "(?:`[^`]*`|'[^']*')"
	grantAccount = `(?:` + grantQuoted + `|[\w@])+`
	// grantItem is a role, or a privilege with any columns.
	grantItem = `(?:` + grantQuoted + `|\((?:` + grantQuoted + "|[^`')])*\\)|[^`'(,])+?"
)

var (
	grantLine = regexp.MustCompile(`(?s)^GRANT (` + grantItem + `(?:,` + grantItem + `)*?)` +
		`(?: ON ((?:` + grantQuoted + "|[^`'])+?))? TO (" + grantAccount + `)( .*)?$`)
	grantItems = regexp.MustCompile(`(` + grantItem + `)(?:,|$)`)
)

// grant is one line of SHOW GRANTS, with its names still quoted. It gives
// either roles, or privileges on an object.
type grant struct {
	roles, privileges []string
	object, grantee   string
	// passesOn is set when the grantee may grant it to others.
	passesOn bool
}

func parseGrant(line string) (grant, bool) {
	match := grantLine.FindStringSubmatch(line)
	if match == nil {
		return grant{}, false
	}
	var items []string
	for _, item := range grantItems.FindAllStringSubmatch(match[1], -1) {
		items = append(items, strings.TrimSpace(item[1]))
	}
	g := grant{object: match[2], grantee: match[3]}
	g.passesOn = strings.Contains(match[4], " GRANT OPTION") || strings.Contains(match[4], " ADMIN OPTION")
	if g.object == "" {
		g.roles = items
	} else {
		g.privileges = items
	}
	return g, true
}

// writes lists all that the grant allows besides reading.
func (g grant) writes() (writes []sql.Privilege) {
	privileges := g.privileges
	if g.passesOn && g.object != "" {
		privileges = append(slices.Clip(privileges), "GRANT OPTION")
	}
	for _, privilege := range privileges {
		if name, _, _ := strings.Cut(privilege, " ("); !slices.Contains([]string{"USAGE", "SELECT", "SHOW VIEW"}, name) {
			writes = append(writes, g.privilege(privilege))
		}
	}
	if roles := strings.Join(g.roles, ", "); g.passesOn && roles != "" {
		writes = append(writes, sql.Privilege{
			Can: fmt.Sprintf("has ADMIN OPTION on %s as %s", roles, g.grantee),
			Fix: fmt.Sprintf("REVOKE %s FROM %s; GRANT %[1]s TO %[2]s", roles, g.grantee),
		})
	}
	return writes
}

// privilege describes one of the grant's privileges, with its use as a plan would need it.
func (g grant) privilege(name string) sql.Privilege {
	action, _, _ := strings.Cut(name, " (")
	object := strings.TrimPrefix(strings.TrimPrefix(g.object, "PROCEDURE "), "FUNCTION ")
	return sql.Privilege{
		Can: fmt.Sprintf("has %s on %s as %s", name, g.object, g.grantee),
		Fix: fmt.Sprintf("REVOKE %s ON %s FROM %s", name, g.object, g.grantee),
		Use: sql.Use{Action: action, Object: strings.ToLower(strings.ReplaceAll(object, "`", ""))},
	}
}
