package sql

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/text/legible"
)

type dialect sqltext.Dialect

const (
	postgres = dialect(sqltext.Postgres)
	mysql    = dialect(sqltext.MySQL)
	sqlite   = dialect(sqltext.SQLite)
)

var (
	postgresDSN = regexp.MustCompile(`^(postgres(ql)?://|\s*[a-z_]+\s*=)`)
	mysqlDSN    = regexp.MustCompile(`^(mysql|mariadb)://|(^|@)(tcp|unix)\(`)
)

// dialectOf goes by the DSN's form. Its error completes "the variable …".
func dialectOf(dsn string) (dialect, error) {
	file, err := os.Stat(dsn)
	isFile := err == nil && file.Mode().IsRegular()
	switch {
	case dsn == "":
		return "", errors.New("is empty or not exported; set it to the database's DSN")
	case isFile && filepath.IsAbs(dsn):
		return sqlite, nil
	case isFile:
		return "", errors.New("holds a relative path, which would change with the working folder; give the SQLite file's absolute path")
	case postgresDSN.MatchString(dsn):
		return postgres, nil
	case mysqlDSN.MatchString(dsn):
		return mysql, nil
	default:
		return "", errors.New("holds no DSN; give postgres://…, mysql://… or the absolute path of a SQLite file that exists")
	}
}

// quote writes any name so that it is no keyword. SQLite gets backticks, since
// it takes "a" for a string once the column is gone.
func (d dialect) quote(name string) string {
	if d != postgres {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	if strings.Contains(name, "${") { // A catalog's SQL may not hold that anywhere.
		return "U&" + strings.NewReplacer(`\`, `\\`, "$", `\0024`).Replace(quoted)
	}
	return quoted
}

func (d dialect) qualified(o *object) string {
	if o.schema == "" {
		return d.quote(o.name)
	}
	return d.quote(o.schema) + "." + d.quote(o.name)
}

func (d dialect) list(columns []*column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = d.quote(c.name)
	}
	return strings.Join(names, ", ")
}

// flaw says why a catalog's SQL cannot hold the name, if it cannot.
func (d dialect) flaw(name string) string {
	switch {
	case strings.Contains(name, "\n") || legible.Hides("x"+name+"x"):
		return "has characters that do not show"
	case d != postgres && strings.Contains(name, "${"):
		return "has ${, which a catalog's SQL cannot hold"
	default:
		return ""
	}
}
