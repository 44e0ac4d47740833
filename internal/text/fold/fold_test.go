package fold_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/text/fold"
)

func TestNamesAreStable(t *testing.T) {
	for text, want := range map[string]string{
		"order:7 a_b@c.d": "order:7 a_b@c.d", "ÀNä\u200b\x00": "ana", "ＳøŁæß": "solaess", "٣": "3", "Ж": "·19e5", "ж": "·19e5",
	} {
		if got := fold.Name(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	for _, pair := range [][2]string{{"ana", "anna"}, {"иван", "инна"}, {"王", "李"}, {"10", "1"}} {
		if fold.Loosely(pair[0]) == fold.Loosely(pair[1]) {
			t.Errorf("%q are one", pair)
		}
	}
}

// Each character that the server takes for a letter, a digit or nothing must fold as that does.
// Those of rare scripts may instead put their text with all others that have one.
func TestWhatMySQLTakesForEqualIsOne(t *testing.T) {
	server := testbed.MariaDB(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, `CREATE TABLE d (n integer); INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15);
		CREATE TABLE points AS SELECT plane.n * 65536 + a.n * 4096 + b.n * 256 + c.n * 16 + d.n AS n FROM d plane, d a, d b, d c, d
		WHERE plane.n < 2 HAVING n NOT BETWEEN 0xD800 AND 0xDFFF`)
	rare := fold.Loosely("😀")
	newest := "utf8mb4_uca1400_ai_ci"
	if server.IsMySQL {
		newest = "utf8mb4_0900_ai_ci"
	}
	for _, collation := range []string{"latin1_swedish_ci", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", newest} {
		charset, _, _ := strings.Cut(collation, "_")
		plain := map[string]string{"": ""}
		for line := range strings.Lines(server.Query(t, name, fmt.Sprintf(`SELECT concat(n, ' ', hex(weight_string(c))) FROM
			(SELECT n, CONVERT(CHAR(n USING utf32) USING %s) COLLATE %s AS c FROM points) p WHERE c <> '?' ORDER BY n`, charset, collation))) {
			point, weight, _ := strings.Cut(strings.TrimSpace(line), " ")
			n, _ := strconv.Atoi(point)
			text := string(rune(n))
			if n < utf8.RuneSelf && (unicode.IsLetter(rune(n)) || unicode.IsDigit(rune(n))) {
				plain[weight] = text
			}
			if same, ok := plain[weight]; ok && !slices.Contains([]string{fold.Loosely("a" + same), rare}, fold.Loosely("a"+text)) {
				t.Errorf("%s takes %U %q for %q", collation, n, text, same)
			}
		}
		if len(plain) != 1+26+10 {
			t.Errorf("%s: got %d weights of letters and digits", collation, len(plain))
		}
	}
}
