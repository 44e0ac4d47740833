package mysql

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

func FuzzDSN(f *testing.F) {
	f.Add("p@ss/w:rd?#%", "u:p@tcp(host)/d?strict=1")
	f.Fuzz(func(t *testing.T, password, anything string) {
		dsn := url.URL{Scheme: "mysql", User: url.UserPassword("u", password), Host: "[::1]", Path: "/d"}
		if got, err := configOf(dsn.String()); err != nil || got.Passwd != password || got.Addr != "[::1]:3306" || got.DBName != "d" {
			t.Fatalf("got %+v, %v", got, err)
		}
		if got, err := configOf(anything); err == nil && (got.MultiStatements || got.AllowAllFiles || !got.ClientFoundRows) {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzGrant(f *testing.F) {
	for _, name := range []string{"a", "x ON y TO z", "a`, SELECT (`b", "') WITH GRANT OPTION\n"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseGrant(name)
		n := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		line := func(form string) grant {
			g, _ := parseGrant(strings.ReplaceAll(form, "#", n))
			return g
		}
		g := line("GRANT SELECT (#, #), INSERT ON #.# TO #@# IDENTIFIED BY PASSWORD '*00'")
		if len(g.writes()) != 1 || g.privileges[1] != "INSERT" || g.object != n+"."+n || g.grantee != n+"@"+n {
			t.Fatalf("got %+v", g)
		}
		if g := line("GRANT #@#,# TO #"); !slices.Equal(g.roles, []string{n + "@" + n, n}) || len(g.writes()) > 0 {
			t.Fatalf("got %+v", g)
		}
	})
}
