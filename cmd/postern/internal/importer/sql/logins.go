package sql

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

const scriptHead = "-- Written by `postern import sql`, and again by each import. Run it as an administrator, in the database.\n" +
	"-- It makes each login if that is missing, and adds to its grants. It holds their passwords.\n"

// logins keeps the importing login out of the catalog, unless that can only read.
// It writes a script for an administrator, and changes nothing in the database.
type logins struct {
	Options
	*schema
	dsn string
	// writable says why the importing login fails the read-only proof, if it does.
	writable *sqldb.WritableError
}

var roles = map[string]string{importer.Read: "reader", importer.Write: "writer"}

func (l *logins) isNew(side string) bool {
	return l.dialect != sqlite && (side == importer.Write || l.writable != nil || l.NewReader)
}

func (l *logins) file(service, side string) string {
	return filepath.Join(l.Logins, service+"-"+roles[side]+"-dsn")
}

// Credential implements importer.Logins.
func (l *logins) Credential(service, side string) value.Object {
	from := value.Field{Name: "env", Value: value.String(l.DSNEnv)}
	if l.isNew(side) {
		from = value.Field{Name: "file", Value: value.String(filepath.ToSlash(l.file(service, side)))}
	}
	return value.Object{{Name: "dsn", Value: value.Object{from}}}
}

// Make implements importer.Logins.
func (l *logins) Make(service string, grants map[string][]string) (notes, commands []string, err error) {
	path := filepath.Join(l.Logins, service+".sql")
	files := map[string]string{}
	var script strings.Builder
	for _, side := range []string{importer.Read, importer.Write} {
		if _, used := grants[side]; !used || !l.isNew(side) {
			continue
		}
		user, password, err := l.login(service, side)
		if err != nil {
			return nil, nil, err
		}
		files[l.file(service, side)] = l.under(l.dsn, user, password) + "\n"
		script.WriteString(l.script(user, password, grants[side]))
	}
	if script.Len() == 0 {
		return nil, nil, nil
	}
	if old, err := os.ReadFile(path); err == nil && !strings.HasPrefix(string(old), scriptHead) {
		return nil, nil, fmt.Errorf("%s was not written by an import; move it, or name another folder with --logins", path)
	}
	files[path] = scriptHead + script.String()
	if err := writePrivate(l.Logins, files); err != nil {
		return nil, nil, fmt.Errorf("the logins' files cannot be written (%w); name another folder with --logins", err)
	}
	notes = []string{fmt.Sprintf("the tools get logins of their own, which may do only what they need. %s makes them, and their DSNs are beside it. "+
		"Have an administrator read and run it, and keep these files out of version control", path)}
	command := fmt.Sprintf(`psql "$%s" -v ON_ERROR_STOP=1 -1 -q -f %s`, l.DSNEnv, terminal.ShellWord(path))
	if l.dialect == mysql {
		command = "mysql -h HOST -u ADMINISTRATOR -p < " + terminal.ShellWord(path)
	}
	if _, reads := grants[importer.Read]; reads {
		notes = append(notes, l.grantsToAll()...)
	}
	return notes, []string{command}, nil
}

// grantsToAll names what would fail any new login's proof. Revoking it affects others, so the script does not.
func (l *logins) grantsToAll() []string {
	const mostShown = 10
	if l.writable == nil {
		return nil
	}
	var fixes []string
	for _, p := range l.writable.Privileges {
		if strings.HasSuffix(p.Fix, " FROM PUBLIC") && len(fixes) < mostShown {
			fixes = append(fixes, p.Fix)
		}
	}
	if fixes == nil {
		return nil
	}
	return []string{"this database lets every login write, so the read server will refuse the new one too. " +
		"If nothing else needs that, run these, and any more that `postern check --live` then names: " + strings.Join(fixes, "; ")}
}

var ownLogin = regexp.MustCompile(`\b(\w+_(?:reader|writer)_[a-z2-7]{6})(?::| password=)(Pw_[A-Z2-7]{26}_1)\b`)

// login keeps the one that an earlier import made. A new one's name has a random
// end, so that the script cannot hand a tool's grants to a login that exists.
func (l *logins) login(service, side string) (user, password string, err error) {
	const room = 17 // MySQL's names have up to 32 characters.
	path := l.file(service, side)
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		stem := strings.ReplaceAll(service[:min(len(service), room)], "-", "_")
		// Some servers ask a password for each kind of character.
		return strings.ToLower(stem + "_" + roles[side] + "_" + rand.Text()[:6]), "Pw_" + rand.Text()[:26] + "_1", nil
	}
	if err != nil {
		return "", "", err
	}
	if found := ownLogin.FindStringSubmatch(string(old)); found != nil && strings.TrimSpace(string(old)) == l.under(l.dsn, found[1], found[2]) {
		return found[1], found[2], nil
	}
	return "", "", fmt.Errorf("%s holds a DSN that no import of this database wrote; move it, or name another folder with --logins", path)
}

func (l *logins) script(user, password string, grants []string) string {
	var script strings.Builder
	user = l.quote(user)
	if l.dialect == mysql {
		fmt.Fprintf(&script, "\nSET NAMES utf8mb4;\nCREATE USER IF NOT EXISTS %s IDENTIFIED BY '%s';\n", user, password)
	} else {
		fmt.Fprintf(&script, "\nSET client_encoding = 'UTF8';\nDO $$ BEGIN CREATE ROLE %s LOGIN PASSWORD '%s'; EXCEPTION WHEN duplicate_object THEN END $$;\n", user, password)
		grants = append([]string{"CONNECT ON DATABASE " + l.quote(l.name)}, grants...)
	}
	given := map[string]bool{}
	for _, grant := range grants {
		if !given[grant] {
			fmt.Fprintf(&script, "GRANT %s TO %s;\n", grant, user)
		}
		given[grant] = true
	}
	return script.String()
}

// writePrivate keeps the files from other users and, in a folder that it makes, from git.
func writePrivate(dir string, files map[string]string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		files[filepath.Join(dir, ".gitignore")] = "*\n"
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for path, content := range files {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
