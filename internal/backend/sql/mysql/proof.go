package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

// hiddenWrites finds what SHOW GRANTS leaves out: a grant on the database
// to the anonymous account, or to the same name at another host, applies too.
const hiddenWrites = `SELECT table_name, privileges FROM information_schema.columns
	WHERE table_schema = DATABASE() AND privileges NOT IN ('', 'select') LIMIT 1`

// Privileges takes on each of the login's roles in turn, since the server shows
// a role's grants only while it is active. It ends in the role that it began in.
func (c *conn) Privileges(ctx context.Context) (sql.Privileges, error) {
	who, err := c.wire.row(ctx, "SELECT CURRENT_USER(), COALESCE(CURRENT_ROLE(), '')")
	if err != nil {
		return sql.Privileges{}, err
	}
	found := sql.Privileges{Login: who[0]}
	if found.Writes, err = c.grantedWrites(ctx); err != nil || len(found.Writes) > 0 {
		return found, err
	}
	if err := c.wire.exec(ctx, "SET ROLE "+c.roleNamed(who[1])); err != nil {
		return found, err
	}
	hidden, err := c.wire.texts(ctx, hiddenWrites)
	for _, row := range hidden {
		found.Writes = append(found.Writes, sql.Privilege{
			Can: fmt.Sprintf("has %s on the table %s through another account's grant", row[1], row[0]),
			Fix: "SELECT User, Host, Db FROM mysql.db, then REVOKE the grant to the empty name, or to this name at another host",
		})
	}
	if err != nil {
		return found, err
	}
	return found, c.Rollback()
}

// roleNamed turns what CURRENT_ROLE() says into SQL, which on MySQL it is.
func (c *conn) roleNamed(current string) string {
	switch {
	case current == "":
		return "NONE"
	case c.mariaDB:
		return "`" + strings.ReplaceAll(current, "`", "``") + "`"
	default:
		return current
	}
}

func (c *conn) grantedWrites(ctx context.Context) ([]sql.Privilege, error) {
	own, err := c.grantsUnder(ctx, "NONE")
	if err != nil {
		return nil, err
	}
	var writes []sql.Privilege
	for _, g := range own {
		writes = append(writes, g.writes()...)
	}
	ownWrites := slices.Clone(writes)
	for _, holding := range own {
		// MariaDB shows the roles of PUBLIC with their grants, and lets no one take on a nested one.
		if holding.grantee != own[0].grantee {
			continue
		}
		for _, role := range holding.roles {
			grants, err := c.grantsUnder(ctx, role)
			if err != nil {
				return nil, err
			}
			for _, p := range writesThrough(role, holding.grantee, grants, ownWrites) {
				if !slices.Contains(writes, p) {
					writes = append(writes, p)
				}
			}
		}
	}
	return writes, nil
}

// writesThrough lists what the grants that a role brings add to the login's own.
func writesThrough(role, login string, grants []grant, own []sql.Privilege) (writes []sql.Privilege) {
	for _, g := range grants {
		for _, p := range g.writes() {
			if slices.Contains(own, p) {
				continue
			}
			// MySQL shows a role's grants as the login's, so their holder is not known.
			if g.grantee == login {
				p = sql.Privilege{Can: p.Can + " through the role " + role, Fix: "REVOKE " + role + " FROM " + login, Use: p.Use}
			}
			writes = append(writes, p)
		}
	}
	return writes
}

// grantsUnder returns the grants of the login, which come first, of PUBLIC, and
// of a role with all the roles that it holds.
func (c *conn) grantsUnder(ctx context.Context, role string) ([]grant, error) {
	if err := c.wire.exec(ctx, "SET ROLE "+role); err != nil {
		return nil, err
	}
	lines, err := c.wire.texts(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, err
	}
	var grants []grant
	for _, line := range lines {
		// A partial revoke only narrows a grant.
		if strings.HasPrefix(line[0], "SET DEFAULT ROLE ") || strings.HasPrefix(line[0], "REVOKE ") {
			continue
		}
		g, ok := parseGrant(line[0])
		if !ok { // The line is not quoted, since it may hold a password's hash.
			return nil, &sql.ConfigError{Message: "SHOW GRANTS gives a line that Postern cannot read, so the login is not provably read-only; give the read tools a login that has only SELECT"}
		}
		grants = append(grants, g)
	}
	if len(grants) == 0 {
		return nil, &sql.ConfigError{Message: "SHOW GRANTS gives nothing, so the login is not provably read-only; connect to the server itself"}
	}
	return grants, nil
}
