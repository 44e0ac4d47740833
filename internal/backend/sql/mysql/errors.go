package mysql

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

const syntaxError, unknownSetting = "42601", "42704"

// These find a constraint's name in a message. The first skips to the message's
// end, past the duplicate value, which may hold anything. MySQL puts the table
// before the key.
var (
	keyName        = regexp.MustCompile(`(?s)^.* for key '(?:[^'.]*\.)?([^']*)'$`)
	constraintName = regexp.MustCompile("(?:CONSTRAINT `|^Check constraint '|^Column '|^Field ')([^`']*)")
)

// refusalOf turns the server's error into the Refusal that PostgreSQL would give.
func refusalOf(err error) error {
	sent, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	const signalled, userDefined = 1644, "45000"
	refusal := &sql.Refusal{SQLState: stateOf(sent), Message: sent.Message}
	refusal.InParameter = sent.Number == 1267 || sent.Number == 3988 // A column cannot hold its characters.
	switch state := string(sent.SQLState[:]); {
	case state == userDefined:
		refusal.SQLState = "P0001"
		fallthrough
	case sent.Number == signalled: // SIGNAL may give any code that it likes.
		return fmt.Errorf("%w: %w", sql.ErrRaised, refusal)
	case refusal.In("23505"):
		refusal.Constraint = submatch(keyName, sent.Message)
		refusal.Message = fmt.Sprintf("duplicate entry for key %q", refusal.Constraint) // The server's quotes the value.
	case refusal.In("23"):
		refusal.Constraint = submatch(constraintName, sent.Message)
	}
	return refusal
}

func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// stateOf goes by the error's number, since the server's own SQLSTATE is
// 23000 for every constraint and HY000 for much else.
func stateOf(sent *mysql.MySQLError) string {
	switch sent.Number {
	case 1022, 1062, 1169, 1586, 1859: // a duplicate key
		return "23505"
	case 1216, 1217, 1451, 1452: // a foreign key
		return "23503"
	case 1048, 1263, 1364: // NULL, or no value
		return "23502"
	case 3819, 4025: // CHECK, on MySQL and on MariaDB
		return "23514"
	case 1369: // a view's CHECK OPTION
		return "44000"
	case 1292, 1411, 1525: // an incorrect value, of the type that the message starts with
		if kind, _, _ := strings.Cut(strings.ToLower(sent.Message), " value"); strings.Contains(kind, "date") || strings.Contains(kind, "time") {
			return "22007"
		}
		return "22P02"
	case 1210, 1265, 1300, 1366, 3140, 3141, 3143, 3854, 3988: // a bad LIMIT, choice, number, JSON or character
		return "22P02"
	case 1267: // mixed collations, as when a column cannot hold a parameter's character
		if strings.Contains(sent.Message, "COERCIBLE") {
			return "22P02"
		}
		return "42P22"
	default:
		return generalState(sent)
	}
}

func generalState(sent *mysql.MySQLError) string {
	switch sent.Number {
	case 1213: // a deadlock
		return "40P01"
	case 1020: // a row that changed since the snapshot
		return "40001"
	case 1205, 3572: // a lock's timeout, or NOWAIT
		return "55P03"
	case 1317, 1969, 3024: // KILL QUERY, or a statement's timeout
		return "57014"
	case 1053, 1927, 4031: // the server ended the connection
		return "57P01"
	case 1021, 1037, 1040, 1114, 1203, 1226, 1461: // out of disk, memory, connections or prepared statements
		return "53000"
	case 1153, 1390: // too many bytes or placeholders
		return "54000"
	case 1290, 1792, 1836: // a read-only server or transaction
		return "25006"
	case 1044, 1142, 1143, 1227, 1370: // a missing privilege
		return "42501"
	case 1052: // an ambiguous column, which the server files under constraints
		return "42702"
	case 1054:
		return "42703"
	case 1146:
		return "42P01"
	case 1064:
		return syntaxError
	case 1193:
		return unknownSetting
	}
	if state := string(sent.SQLState[:]); state != "HY000" && sent.SQLState[0] != 0 {
		return state
	}
	return "XX000"
}
