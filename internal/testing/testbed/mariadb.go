package testbed

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const howToGetMariaDB = "install it (apt-get install mariadb-server, or brew install mariadb)"

// MariaDBServer is a MariaDB server whose "root" has no password. If
// POSTERN_MYSQLD is the path of MySQL's mysqld, that runs in its place.
type MariaDBServer struct {
	// IsMySQL is set when the server is MySQL's.
	IsMySQL bool

	server, client string
	dir            string
	addr           string
	process        *Process
	databases      atomic.Int64
}

// MariaDB starts an empty server.
func MariaDB(t testing.TB) *MariaDBServer {
	t.Helper()
	s := &MariaDBServer{server: os.Getenv("POSTERN_MYSQLD"), client: Program(t, "mariadb", howToGetMariaDB)}
	if s.IsMySQL = s.server != ""; !s.IsMySQL {
		s.server = mariadbd(t)
	}
	s.dir, s.addr = serverDir(t), FreeAddr(t)
	must(t, os.CopyFS(s.dir, os.DirFS(s.emptyData(t))))
	t.Cleanup(func() {
		if s.process != nil {
			s.Stop(t)
		}
	})
	s.Start(t)
	return s
}

// mariadbd finds the server, which Debian keeps off an ordinary user's PATH.
func mariadbd(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("/usr/sbin/mariadbd"); err == nil {
		return path
	}
	return Program(t, "mariadbd", howToGetMariaDB)
}

// emptyData returns a folder to copy, which is kept as emptyCluster keeps its own.
func (s *MariaDBServer) emptyData(t testing.TB) string {
	t.Helper()
	initdbTurn.Lock()
	defer initdbTurn.Unlock()

	version := output(t, exec.Command(s.server, "--no-defaults", "--version"))
	key := sha256.Sum256(fmt.Append(nil, version, s.storage("")))
	cached := filepath.Join(cacheDir(t), fmt.Sprintf("mariadb-%x", key[:8]))
	if _, err := os.Stat(cached); err == nil {
		return cached
	}

	fresh := serverDir(t)
	installer, options := s.server, []string{"--initialize-insecure"}
	if !s.IsMySQL {
		installer = Program(t, "mariadb-install-db", howToGetMariaDB)
		options = []string{"--auth-root-authentication-method=normal", "--skip-test-db"}
	}
	install := mariadbCommand(installer, slices.Concat(s.storage(fresh), options)...)
	must(t, dropRoot(install, fresh))
	output(t, install)
	publish(t, fresh, cached)
	return cached
}

// storage keeps all of a server's files in dir, and keeps them small.
func (s *MariaDBServer) storage(dir string) []string {
	options := []string{"--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-buffer-pool-size=32M"}
	if s.IsMySQL {
		return append(options, "--innodb-redo-log-capacity=8M", "--mysqlx=off", "--skip-log-bin")
	}
	return append(options, "--innodb-log-file-size=8M")
}

// Start starts a stopped server on the same port and data.
func (s *MariaDBServer) Start(t testing.TB) {
	t.Helper()
	cmd := mariadbCommand(s.server, append(s.storage(s.dir), "--bind-address=127.0.0.1", "--port="+portOf(s.addr),
		"--socket="+filepath.Join(s.dir, "socket"), "--character-set-server=utf8mb4", "--max-connections=400",
		"--innodb-flush-log-at-trx-commit=2", "--innodb-use-native-aio=0")...)
	must(t, dropRoot(cmd, s.dir))
	s.process = start(t, cmd, syscall.SIGKILL)
	s.process.AwaitOutput(t, "ready for connections")
}

// Stop kills the server.
func (s *MariaDBServer) Stop(t testing.TB) {
	t.Helper()
	s.process.Kill(t)
}

// Addr returns the server's host and port.
func (s *MariaDBServer) Addr() string { return s.addr }

// DSN returns the URL that logs user in to database. The password may be empty.
func (s *MariaDBServer) DSN(user, password, database string) string {
	dsn := url.URL{Scheme: "mysql", User: url.UserPassword(user, password), Host: s.addr, Path: "/" + database}
	return dsn.String()
}

// NewDatabase creates an empty database and returns its name. Logins belong to
// the whole server, so a test that shares one can name its logins after it.
func (s *MariaDBServer) NewDatabase(t testing.TB) string {
	t.Helper()
	// No underscore, which a grant reads as a wildcard.
	name := fmt.Sprintf("db%d", s.databases.Add(1))
	s.Exec(t, "mysql", "CREATE DATABASE "+name)
	return name
}

// Exec runs a script of the mariadb client as root, and fails the test at its first error.
func (s *MariaDBServer) Exec(t testing.TB, database, sql string) {
	t.Helper()
	s.Query(t, database, sql)
}

// Query is Exec that returns the rows, one a line with "|" between columns,
// less the last newline.
func (s *MariaDBServer) Query(t testing.TB, database, sql string) string {
	t.Helper()
	cmd := mariadbCommand(s.client, "--batch", "--skip-column-names", "--default-character-set=utf8mb4",
		"--protocol=tcp", "--host=127.0.0.1", "--port="+portOf(s.addr), "--user=root", database)
	cmd.Stdin = strings.NewReader(sql)
	return strings.ReplaceAll(output(t, cmd), "\t", "|")
}

// mariadbCommand keeps the user's own option files and variables from the program.
func mariadbCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, append([]string{"--no-defaults"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.Dir = "/"
	return cmd
}
