package effect

import (
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/backend/writers"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// storedReceipts is how an intent of version 1 names the table.
const storedReceipts = "shop.clerk postern_receipts"

// Tables like those in testdata/v1 are in use, so these files never change.
func TestVersion1ReceiptsStillSettle(t *testing.T) {
	for dialect, restore := range map[sqltext.Dialect]func(t *testing.T, script string) (dsn string){
		sqltext.Postgres: func(t *testing.T, script string) string {
			server := testbed.Postgres(t)
			server.Exec(t, "postgres", script)
			return server.DSN("postgres", "postgres")
		},
		sqltext.MySQL: func(t *testing.T, script string) string {
			server := testbed.MariaDB(t)
			name := server.NewDatabase(t)
			server.Exec(t, name, script+"CREATE USER clerk; GRANT SELECT, INSERT ON "+name+".* TO clerk")
			return server.DSN("clerk", "", name)
		},
		sqltext.SQLite: func(t *testing.T, script string) string {
			path := filepath.Join(t.TempDir(), "shop.db")
			db, err := sql.Open("sqlite", path)
			if err == nil {
				_, err = db.ExecContext(t.Context(), script)
				err = errors.Join(err, db.Close())
			}
			if err != nil {
				t.Fatal(err)
			}
			return path
		},
	} {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			script, err := os.ReadFile("testdata/v1/" + string(dialect) + ".sql")
			if err != nil {
				t.Fatal(err)
			}
			credential := &catalog.Credential{
				Name:    "clerk",
				Service: &catalog.Service{Name: "shop", Type: catalog.Type(dialect), Service: spec.Service{Receipts: "postern_receipts"}},
				Login:   &sqlspec.Login{Dialect: dialect, DSN: setting.Literal(restore(t, string(script)), setting.Origin{})},
			}
			writer, err := writers.New(credential, nil, backend.Options{Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			runner := Runner{writers: map[*catalog.Credential]backend.Writer{credential: writer}}
			for id, want := range map[string]operation.Status{
				"op_6kejbeibxkyya3qowt6ccb4l63": operation.Succeeded, "op_r32jfzkvjivbl4habyxcd5js4w": operation.Failed, "op_absent": operation.Failed,
			} {
				if got := runner.ByReceipt(t.Context(), storedReceipts, id); got.Status != want {
					t.Errorf("%s is %s (%v), want %s", id, got.Status, got.Err, want)
				}
			}
		})
	}
}
