package sqltext

// Dialect names a kind of database.
type Dialect string

// The dialects, spelled as a service's `type`.
const (
	Postgres Dialect = "postgres"
	// MySQL is MariaDB too.
	MySQL  Dialect = "mysql"
	SQLite Dialect = "sqlite"
)

// syntax is all that the lexer knows of a dialect.
type syntax struct {
	// nameQuotes holds the bytes that open a quoted name.
	nameQuotes string
	// placeholders holds the bytes that open one of the database's own.
	placeholders string
	// lineEnds holds the bytes that end a -- comment.
	lineEnds       string
	nestedComments bool
	escapeStrings  bool // E'it\'s'
	dollarStrings  bool // $tag$it's$tag$
	// mysqlForms turns on the strings, comments and variables of mysql.go.
	mysqlForms bool
}

func (d Dialect) syntax() (syntax, bool) {
	switch d {
	case Postgres:
		return syntax{
			nameQuotes: `"`, placeholders: "$", lineEnds: "\r\n",
			nestedComments: true, escapeStrings: true, dollarStrings: true,
		}, true
	case MySQL:
		return syntax{nameQuotes: "`", placeholders: "?", lineEnds: "\n", mysqlForms: true}, true
	case SQLite:
		return syntax{nameQuotes: "\"`[", placeholders: "?@$#", lineEnds: "\n"}, true
	default:
		return syntax{}, false
	}
}
