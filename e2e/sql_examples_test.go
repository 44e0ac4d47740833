package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// sqlExample deploys the catalog of an example, as it is published.
func sqlExample(t *testing.T, name string) *harness.Deployment {
	t.Helper()
	return harness.Deploy(t, harness.Options{Services: readFile(t, "..", "examples", name, "postern.yaml")})
}

func exampleClients(t *testing.T, d *harness.Deployment, scopes ...string) (read, write harness.Client) {
	t.Helper()
	who := harness.Identity{Subject: "clerk", Scopes: scopes}
	return d.Read.Start(t).As(t, who), d.Write.Start(t).As(t, who)
}

func TestThePostgresExample(t *testing.T) {
	t.Parallel()
	server, d := harness.Postgres(t), sqlExample(t, "postgres")
	name := server.NewDatabase(t)
	// Roles belong to the whole server, which a second run of this test shares.
	server.Exec(t, name, strings.ReplaceAll(readFile(t, "../examples/postgres/schema.sql"), "billing_", name))
	d.Read.Env = append(d.Read.Env, "REPORTER_DSN="+server.DSN(name+"reporter", name))
	d.Write.Env = append(d.Write.Env, "CASHIER_DSN="+server.DSN(name+"cashier", name))
	read, write := exampleClients(t, d, "billing:read", "billing:record_payment")

	write.Call("billing_record_payment", `{"invoice_id":1,"cents":2000}`).Result(t).Want(t, "result.payment_id", "1")
	wantText(t, string(write.Call("billing_record_payment", `{"invoice_id":1,"cents":10001}`).Error(t, "rejected")), "more than is due")
	write.Call("billing_record_payment", `{"invoice_id":9,"cents":1}`).Error(t, "not_found")
	read.Call("billing_find_overdue_invoices", `{}`).Result(t).Want(t, "sums.due_cents", "66000")
	read.Call("billing_find_overdue_invoices", `{"days_late":30}`).Result(t).Want(t, "total", "1")
}

func TestTheMySQLExample(t *testing.T) {
	t.Parallel()
	server, d := harness.MariaDB(t), sqlExample(t, "mysql")
	name := server.NewDatabase(t)
	server.Exec(t, name, strings.ReplaceAll(readFile(t, "../examples/mysql/schema.sql"), "warehouse_", name))
	d.Read.Env = append(d.Read.Env, "VIEWER_DSN="+server.DSN(name+"viewer", "change-me", name))
	d.Write.Env = append(d.Write.Env, "PICKER_DSN="+server.DSN(name+"picker", "change-me-too", name))
	read, write := exampleClients(t, d, "warehouse:read", "warehouse:reserve_part")

	write.Call("warehouse_reserve_part", `{"sku":"B-12","quantity":5}`).Result(t).Want(t, "result.reservation_id", "1")
	wantText(t, string(write.Call("warehouse_reserve_part", `{"sku":"B-12","quantity":21}`).Error(t, "rejected")), "Fewer than that")
	write.Call("warehouse_reserve_part", `{"sku":"X","quantity":1}`).Error(t, "not_found")
	read.Call("warehouse_find_parts", `{}`).Result(t).Want(t, "total", "3")
	bolts := read.Call("warehouse_find_parts", `{"name":"bolt","limit":1}`).Result(t)
	bolts.Want(t, "sums.in_stock", "420")
	bolts.Want(t, "items.0.price", "0.65")
}

func TestTheSQLiteExample(t *testing.T) {
	t.Parallel()
	d := sqlExample(t, "sqlite")
	db := harness.Database{Dialect: harness.SQLite, Name: filepath.Join(d.Dir, "library.db")}
	db.Query(t, readFile(t, "../examples/sqlite/schema.sql"))
	read, write := exampleClients(t, d, "library:read", "library:borrow_book")

	due := write.Call("library_borrow_book", `{"book_id":2}`).Result(t).Get("result.due_on").Text()
	db.Want(t, "SELECT borrower, due_on FROM loans", "clerk|"+due)
	colleague := write
	colleague.Token = d.Write.Token(t, harness.Identity{Subject: "colleague", Scopes: []string{"library:borrow_book"}})
	wantText(t, string(colleague.Call("library_borrow_book", `{"book_id":2}`).Error(t, "rejected")), "on loan")
	write.Call("library_borrow_book", `{"book_id":9}`).Error(t, "not_found")
	read.Call("library_find_books", `{"title":"moby"}`).Result(t).Want(t, "items", `[{"id":2,"title":"Moby-Dick","status":"on loan"}]`)
}
