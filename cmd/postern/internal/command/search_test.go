package command_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
)

// newTrail makes postern.yaml, with these records in its chain.
func newTrail(t *testing.T, records ...audit.Record) {
	newSandbox(t)
	write(t, "postern.yaml", bothTools+auditorsSection)
	run(t, 0, "keygen", "keys")
	key := must(audit.ParsePrivateKey(must(os.ReadFile("keys/audit.pem"))))
	writer := must(chain.Open(t.Context(), chain.Options{Store: "sqlite:audit.db", SigningKey: key}))
	defer writer.Close()
	for _, record := range records {
		must(writer.Append(t.Context(), chain.Entry{Record: record}))
	}
}

func TestSearch(t *testing.T) {
	ana := audit.Caller{Subject: "s-1", Email: "ana@example.com"}
	newTrail(t,
		audit.Record{Event: audit.Intent, OperationID: "op_1", Tool: "pay", Status: "running", Caller: ana},
		audit.Record{Event: audit.Outcome, OperationID: "op_1", Tool: "pay", Status: "failed", Caller: ana, Code: "conflict"},
		audit.Record{Event: audit.Refused, Tool: "refund", Status: "refused", Caller: audit.Caller{Subject: "s-2", Client: "bot"}, About: []byte(`{"customer":7.0}`)},
	)
	soon := time.Now().Add(time.Hour).In(time.FixedZone("", -5*3600)).Format(time.RFC3339)
	for flags, want := range map[string][]int64{
		"":                                  {3, 2, 1},
		"--oldest-first --limit 2":          {1, 2},
		"--limit 0 --before-seq 3":          {2, 1},
		"--after-seq 2":                     {3},
		"--caller ana@example.com":          {2, 1},
		"--caller Ana@Example.COM":          {2, 1},
		"--about customer=7":                {3},
		"--client bot":                      {3},
		"--code conflict":                   {2},
		"--caller s-2":                      {3},
		"--tool pay --status failed":        {2},
		"--operation op_1 --event intent":   {1},
		"--since 1d --until " + soon:        {3, 2, 1},
		"--since " + soon:                   nil,
		"--since 2020-01-01 --until 36h30m": nil,
	} {
		out, _ := run(t, 0, strings.Fields("audit search --json "+flags)...)
		var got []int64
		for line := range strings.Lines(out) {
			var record audit.Record
			if err := json.Unmarshal([]byte(line), &record); err != nil {
				t.Fatal(err)
			}
			got = append(got, record.Seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", flags, got, want)
		}
	}
	table, note := run(t, 0, "audit", "search", "--limit", "2")
	wantText(t, table, "RECORD", "outcome  failed   pay     ana@example.com  op_1")
	wantText(t, note, "--before-seq 2")
	if _, note := run(t, 0, "audit", "search", "--limit", "3"); note != "" {
		t.Errorf("got %q, though no more records match", note)
	}
}

func TestCellsStayText(t *testing.T) {
	cells := [][2]string{
		{"=1+1", "'=1+1"}, {"+1", "'+1"}, {"-1", "'-1"}, {"@SUM(A1)", "'@SUM(A1)"}, {" =1", "' =1"}, {"＝1", "'＝1"},
		{"\t=1", `\t=1`}, {"a\r\n=1", `a\r\n=1`}, {"a;=1", "a;'=1"}, {"\x1b[2J", `\x1b[2J`}, {`é, "b" - c`, `é, "b" - c`},
	}
	var records []audit.Record
	for _, cell := range cells {
		records = append(records, audit.Record{Event: audit.Refused, Tool: cell[0], Reason: cell[0], Arguments: []byte(`{"id":9007199254740993}`)})
	}
	newTrail(t, records...)
	out, _ := run(t, 0, "audit", "search", "--csv", "--oldest-first")
	rows := must(csv.NewReader(strings.NewReader(out)).ReadAll())
	for i, cell := range cells {
		for column, want := range map[string]string{"tool": cell[1], "reason": cell[1], "arguments": `{"id":9007199254740993}`} {
			if got := rows[i+1][slices.Index(rows[0], column)]; got != want {
				t.Errorf("%s: got %q, want %q", column, got, want)
			}
		}
	}
	if table, _ := run(t, 0, "audit", "search"); strings.ContainsAny(table, "\x1b\r\t") {
		t.Errorf("got a control character in %q", table)
	}
}

func TestAuditFlagsThatAreRefused(t *testing.T) {
	newSandbox(t)
	for args, want := range map[string]string{
		"search --since yesterday":                     "2026-03-01",
		"search --since 2026-03-01T09:30:00":           "its zone",
		"search --until 0001-01-01":                    "a date",
		"search --since 2026-03-01 --until 2026-03-01": "first moment",
		"search --event outcomes":                      "intent outcome",
		"search --caller=":                             "--caller is empty",
		"search --limit -1":                            "negative",
		"search --json --csv":                          "csv json",
		"verify --key k --anchor 5":                    "SEQ:HASH",
		"prune":                                        "older-than",
		"prune --older-than 30":                        "its unit",
		"prune --older-than -1h":                       "its unit",
		"prune --older-than 1d --before 2026-03-01":    "before older-than",
		"prune --older-than 1d --store=":               "--store is empty",
	} {
		_, got := run(t, 2, strings.Fields("audit "+args)...)
		wantText(t, got, want)
	}
}
