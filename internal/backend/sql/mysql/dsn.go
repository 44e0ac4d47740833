package mysql

import (
	"net"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

const dsnForm = "write it as mysql://user:password@host:3306/database, with any special character in the password percent-encoded"

// configOf reads a DSN, and overrides each option that this package relies on.
func configOf(dsn string) (*mysql.Config, error) {
	config, ok := parseDSN(dsn)
	switch {
	case strings.TrimSpace(dsn) == "":
		return nil, &sql.ConfigError{Message: "the DSN is empty; " + dsnForm}
	case !ok:
		return nil, &sql.ConfigError{Message: "the DSN does not parse; " + dsnForm}
	case config.MultiStatements || config.InterpolateParams || config.AllowAllFiles:
		return nil, &sql.ConfigError{Message: "the DSN turns on multiStatements, interpolateParams or allowAllFiles, which Postern never uses; remove it"}
	case config.Collation != "" && !strings.HasPrefix(config.Collation, "utf8mb4_"):
		return nil, &sql.ConfigError{Message: "the DSN's collation is not of utf8mb4, the only character set that Postern speaks; remove it"}
	}
	if config.TLSConfig == "" && config.Net == "tcp" {
		config.TLSConfig = "preferred"
	}
	config.Logger = new(mysql.NopLogger)
	config.ClientFoundRows = true
	config.ParseTime, config.ColumnsWithAlias, config.RejectReadOnly = false, false, false
	return config, config.Apply(mysql.Charset("utf8mb4", config.Collation), mysql.TinyInt1IsBool(false))
}

// parseDSN drops the parsers' errors, since they can quote the password.
func parseDSN(dsn string) (config *mysql.Config, ok bool) {
	// The driver panics at an option that it has retired.
	defer func() { ok = recover() == nil && ok }()
	if !strings.HasPrefix(dsn, "mysql://") && !strings.HasPrefix(dsn, "mariadb://") {
		config, err := mysql.ParseDSN(dsn)
		return config, err == nil && (config.Net == "tcp" || config.Net == "unix")
	}
	u, err := url.Parse(dsn)
	// An @ after the host means that a character of the password ended it early.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, false
	}
	address := u.Host
	if u.Port() == "" {
		address = net.JoinHostPort(u.Hostname(), "3306")
	}
	if config, err = mysql.ParseDSN("tcp(" + address + ")/?" + strings.ReplaceAll(u.RawQuery, "/", "%2F")); err != nil {
		return nil, false
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	return config, true
}
