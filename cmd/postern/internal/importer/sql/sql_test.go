package sql

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
)

func TestSecretsAreKnownByTheirNames(t *testing.T) {
	for _, c := range []struct {
		table string
		family
		names string
		want  bool
	}{
		{"users", text, "password PasswordHash passwordhash encrypted_password pwd pass_hash salt reset_token APIKey api_key apikey client_secret accesstoken private_key totp_secret recovery_codes ssn", true},
		{"users", text, "name passport secretary compass commit_hash key value token_id shipping tokenizer", false},
		{"api_keys", text, "key hash key_digest", true},
		{"users", integer, "pin card_cvv", true},
		{"users", integer, "token_count tokens password_version", false},
		{"users", instant, "password_changed", false},
		{"users", boolean, "has_password", false},
	} {
		for name := range strings.FieldsSeq(c.names) {
			if got := (&object{name: c.table}).looksSecret(&column{name: name, dataType: dataType{family: c.family}}); got != c.want {
				t.Errorf("%s.%s: got %t, want %t", c.table, name, got, c.want)
			}
		}
	}
}

func TestANewLoginsDSNKeepsTheAddressAndNothingOfTheOldLogin(t *testing.T) {
	const user, password = "shop_reader_abc234", "Pw_ABCDEFGHIJKLMNOPQRSTUVWXYZ_1"
	for dsn, want := range map[string]string{
		"postgres://old:old%40@db:6432?sslmode=disable&password=old&sslkey=old":    "postgres://U:P@db:6432/it%27s?sslmode=disable",
		"postgres://old:o?l#d@db:6432,other/old?password=old":                      "postgres://U:P@db:6432,other/it%27s",
		"postgresql:///old?host=/run/db&user=old":                                  "postgresql://U:P@/it%27s?host=/run/db",
		`host=db password = 'old \' port=old' user=old dbname=old sslmode=disable`: `user=U password=P dbname='it\'s' host=db sslmode=disable`,
		"mysql://old:old@db/it's?tls=true":                                         "mysql://U:P@db/it%27s?tls=true",
		"old:old@/old@tcp(db:3306)/it's?tls=true":                                  "U:P@tcp(db:3306)/it's?tls=true",
		"unix(/run/db.sock)/it's":                                                  "U:P@unix(/run/db.sock)/it's",
	} {
		d, err := dialectOf(dsn)
		if err != nil {
			t.Fatal(dsn, err)
		}
		got := (&schema{dialect: d, name: "it's"}).under(dsn, user, password)
		if short := strings.NewReplacer(user, "U", password, "P").Replace(got); short != want {
			t.Errorf("%s: got %s, want %s", dsn, short, want)
		}
		if found := ownLogin.FindStringSubmatch(got); found == nil || found[1] != user || found[2] != password {
			t.Errorf("%s: a later import finds the login %q", got, found)
		}
		if config, err := pgconn.ParseConfig(got); d == postgres && (err != nil || config.User != user || config.Password != password || config.Database != "it's") {
			t.Errorf("%s: the driver reads another login, or none: %v", got, err)
		}
	}
}

// grantsFor gives the grants on tables that a function with this body is guessed to need.
func grantsFor(d dialect, body string, onlyReads bool) string {
	s := &schema{dialect: d, named: map[string][]*object{"a": {{name: "a", kind: table}}, "b": {{name: "b", kind: table}}}}
	to := draft{new(importer.Draft), s}
	to.grantNeeds(&object{kind: function, code: body, asCaller: true}, onlyReads)
	return strings.ReplaceAll(strings.Join(to.Grants, "; "), `"`, "")
}

func TestGrantsAreGuessedFromARoutinesText(t *testing.T) {
	for body, want := range map[string]string{
		"SELECT x, b FROM A x /* FROM b */ WHERE y = 'FROM b'":            "SELECT ON a",
		`SELECT 1 FROM a x, "b" y`:                                        "SELECT ON a; SELECT ON b",
		"SELECT 1 INTO b FROM other.b JOIN a ON true FOR UPDATE":          "SELECT ON a; UPDATE ON a",
		"SELECT 1 FROM a FOR NO KEY UPDATE":                               "SELECT ON a; UPDATE ON a",
		"DELETE FROM ONLY a USING b":                                      "SELECT, DELETE ON a; SELECT ON b",
		"INSERT INTO a SELECT 1 FROM b ON CONFLICT (x) DO UPDATE SET x=1": "INSERT ON a; SELECT ON b; SELECT ON a; SELECT, UPDATE ON a",
		"INSERT INTO a VALUES (1) ON DUPLICATE KEY UPDATE b = 1":          "INSERT ON a; SELECT, UPDATE ON a",
		"TRUNCATE TABLE a":                                                "TRUNCATE ON a",
	} {
		if got := grantsFor(postgres, body, false); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestEnumsAreReadFromTheirDeclarations(t *testing.T) {
	if got, want := labelsIn(`enum('a,b','it''s','c\\','')`), []string{"a,b", "it's", `c\`, ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	o := &object{columns: []*column{{name: "a b"}, {name: "c"}, {name: "d"}}}
	o.addChoices(`CREATE TABLE t ([a b] CHECK ([A b] IN ('x', 'y')), c CHECK (c IN ('x') OR d), d DEFAULT 'CHECK (d IN (''x''))' CHECK (d IN ('x', 1)))`)
	if !slices.Equal(o.columns[0].choices, []string{"x", "y"}) || o.columns[1].choices != nil || o.columns[2].choices != nil {
		t.Errorf("got %q, %q and %q, want choices for the first alone", o.columns[0].choices, o.columns[1].choices, o.columns[2].choices)
	}
}

func FuzzCode(f *testing.F) {
	f.Add("UPDATE a SET x = 'it''s' -- FROM b\nFROM \"b\", [a] FOR UPDATE CHECK (a IN ('x'))")
	f.Add("CHECK (")
	f.Fuzz(func(t *testing.T, code string) {
		(&object{columns: []*column{{name: "a"}}}).addChoices(code)
		labelsIn(code)
		for _, d := range []dialect{postgres, mysql, sqlite} {
			for grant := range strings.SplitSeq(grantsFor(d, code, true), "; ") {
				if grant != "" && !strings.HasPrefix(grant, "SELECT ON ") {
					t.Errorf("a read's login gets %s", grant)
				}
			}
			if name := d.tokens(d.quote(code)); !strings.Contains(code, "${") && (len(name) != 1 || name[0].text != code) {
				t.Errorf("the quoted name reads as %v", name)
			}
		}
	})
}

func FuzzANewLoginsDSN(f *testing.F) {
	f.Add("postgres://old:old%40@db:6432,other/old?sslmode=disable&password=old")
	f.Add(`host=db password = 'old \' port=old' user=old sslmode=disable`)
	f.Add("host=db\vpassword=old")
	f.Fuzz(func(t *testing.T, dsn string) {
		before, err := pgconn.ParseConfig(dsn)
		if err != nil || !postgresDSN.MatchString(dsn) {
			return
		}
		made := (&schema{dialect: postgres, name: "shop"}).under(dsn, "new", "secret")
		got, err := pgconn.ParseConfig(made)
		if err != nil || got.User != "new" || got.Password != "secret" || got.Database != "shop" || got.Host != before.Host || got.Port != before.Port {
			t.Errorf("%q became %q (%v)", dsn, made, err)
		}
	})
}

func TestTheDSNsVariableIsReadAsAServerReadsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SHOP_DSN", "\uFEFF"+path+"\r") // From a file that was saved on Windows.
	if source, err := Read(t.Context(), Options{DSNEnv: "SHOP_DSN", Timeout: time.Minute}); err != nil || source.Name != "shop" {
		t.Errorf("got %v and %v", source, err)
	}
}
