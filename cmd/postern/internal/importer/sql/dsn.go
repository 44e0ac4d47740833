package sql

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// personal are the settings of a PostgreSQL DSN that belong to its login, or that are set anew.
var personal = []string{"user", "password", "passfile", "sslcert", "sslkey", "sslpassword", "role", "dbname", "database"}

var keyValue = regexp.MustCompile(`(?s)(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)

// under returns a DSN that has connected, with another login in place of its own.
// The user and the password need no escapes in any form.
func (s *schema) under(dsn, user, password string) string {
	if u, err := url.Parse(dsn); err == nil && slices.Contains([]string{"postgres", "postgresql", "mysql", "mariadb"}, u.Scheme) && strings.HasPrefix(dsn, u.Scheme+"://") {
		// PostgreSQL's database is by default the user's name.
		u.User, u.Path, u.RawPath, u.Fragment = url.UserPassword(user, password), "/"+s.name, "", ""
		u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			name, _ = url.QueryUnescape(name)
			return slices.Contains(personal, name)
		}), "&")
		return u.String()
	}
	if s.dialect == mysql {
		address := strings.LastIndex(dsn[:strings.LastIndex(dsn, "/")], "@") + 1
		return user + ":" + password + "@" + dsn[address:]
	}
	settings := []string{"user=" + user, "password=" + password, "dbname='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s.name) + "'"}
	for _, pair := range keyValue.FindAllStringSubmatch(dsn, -1) {
		if !slices.Contains(personal, pair[1]) {
			settings = append(settings, pair[0])
		}
	}
	return strings.Join(settings, " ")
}
