package sql

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// personal are the settings of a PostgreSQL DSN that belong to its login, or that are set anew.
var personal = []string{"user", "password", "passfile", "sslcert", "sslkey", "sslpassword", "role", "dbname", "database"}

var keyValue = regexp.MustCompile(`(?s)([^\s\v=]+)[\s\v]*=[\s\v]*('(?:[^'\\]|\\.)*'|(?:[^\s\v\\]|\\.)*)`)

// dsnURL finds a URL's scheme, hosts and query. PostgreSQL takes what net/url does not, such as a ? in a password.
var dsnURL = regexp.MustCompile(`(?s)^(postgres(?:ql)?://)(?:[^@/]*@)?([^/?]*)[^?]*\??(.*)|^((?:mysql|mariadb)://)(?:[^/?]*@)?([^/?]*)[^?]*\??(.*)`)

// under returns a DSN that has connected, with another login in place of its own.
// The user and the password need no escapes in any form.
func (s *schema) under(dsn, user, password string) string {
	if found := dsnURL.FindStringSubmatch(dsn); found != nil {
		query := slices.DeleteFunc(strings.Split(found[3]+found[6], "&"), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			name, _ = url.QueryUnescape(name)
			return slices.Contains(personal, strings.TrimSpace(name))
		})
		// The database is named, since PostgreSQL's is by default the user's name.
		rest := url.URL{Path: "/" + s.name, RawQuery: strings.Join(query, "&")}
		return found[1] + found[4] + user + ":" + password + "@" + found[2] + found[5] + rest.RequestURI()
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
