package chain

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// fill appends six records, of which 1, 4 and 6 are signed.
func fill(t testing.TB, c *Chain) {
	t.Helper()
	add(t, c, Entry{Record: wholeRecord()})
	must(t, errors.Join(addBatch(t, c, marked("a"), marked("a", "b"), marked())...))
	must(t, errors.Join(addBatch(t, c, marked("c"), marked("d"))...))
}

func sampleLines(t testing.TB) []string {
	t.Helper()
	c := openChain(t, newSQLite(t))
	fill(t, c)
	return strings.Split(strings.TrimSuffix(export(t, c), "\n"), "\n")
}

// prunedLines returns an export before and after records 1 to 3 were pruned.
// Of the rest 6, 7, 9 and the checkpoint, 10, are signed.
func prunedLines(t testing.TB) (whole, pruned []string) {
	t.Helper()
	c := openChain(t, newSQLite(t))
	seed(t, c, []Record{beat()}, []Record{intent("a"), outcome("a", "failed")},
		[]Record{recent(intent("b")), beat(), outcome("b", "succeeded")}, []Record{fullRecord()}, []Record{beat(), beat()})
	whole = strings.Split(strings.TrimSpace(export(t, c)), "\n")
	prune(t, c, oldOnes())
	return whole, strings.Split(strings.TrimSpace(export(t, c)), "\n")
}

func verifyLines(lines []string) (Report, error) {
	return Verify(strings.NewReader(strings.Join(lines, "\n")), trusting(testKey))
}

func unsigned(line string) string {
	return regexp.MustCompile(`,"key_id":.*`).ReplaceAllString(line, "}")
}

// rehashed edits a line and mends its hash, as anyone can without the key.
func rehashed(t testing.TB, line, from, to string) string {
	t.Helper()
	l, err := parseLine([]byte(strings.Replace(line, from, to, 1)))
	must(t, err)
	l.hash = hashOf(l.record)
	return string(l.appendLine(nil))
}

func TestVerifyNamesTheFirstBadRecord(t *testing.T) {
	lines := sampleLines(t)
	whole, pruned := prunedLines(t)
	with := func(seq int, line string) []string { return slices.Replace(slices.Clone(lines), seq-1, seq, line) }
	for name, test := range map[string]struct {
		lines  []string
		seq    int64
		reason string
	}{
		"edited":                {with(3, strings.Replace(lines[2], "intent", "refused", 1)), 3, "was changed"},
		"edited and rehashed":   {with(2, rehashed(t, lines[1], "intent", "refused")), 3, "does not link"},
		"last one rehashed":     {with(6, rehashed(t, lines[5], "intent", "refused")), 6, "records 5 to 6"},
		"removed":               {slices.Concat(lines[:2], lines[3:]), 3, "missing or out of order"},
		"duplicated":            {slices.Concat(lines[:3], lines[2:]), 4, "record 3 is repeated"},
		"no start":              {lines[1:], 1, "start of the chain is missing"},
		"no start of a batch":   {lines[2:], 1, "start of the chain is missing"},
		"first two swapped":     {slices.Concat(lines[1:2], lines[:1], lines[2:]), 1, "out of order"},
		"first renumbered":      {with(1, strings.Replace(lines[0], `"seq":1`, `"seq":7`, 1)), 1, "was changed"},
		"pruned, first edited":  {slices.Concat([]string{strings.Replace(pruned[0], "intent", "refused", 1)}, pruned[1:]), 4, "was changed"},
		"pruned, first cut":     {slices.Concat([]string{pruned[0][:100]}, pruned[1:]), 4, "cut short"},
		"pruned, first removed": {pruned[1:], 4, "start of the chain is missing"},
		"pruned, batch removed": {pruned[3:], 4, "start of the chain is missing"},
		"pruned, no checkpoint": {pruned[:6], 1, "no checkpoint accounts"},
		"pruned in a batch":     {slices.Concat(whole[2:3], pruned), 3, "signature does not hold"},
		"pruned, bad signature": {slices.Concat(pruned[:2], []string{rehashed(t, pruned[2], "succeeded", "failed")}, pruned[3:]), 6, "records 4 to 6"},
		"unsigned tail":         {lines[:3], 2, "no signature covers it"},
		"signature removed":     {with(4, unsigned(lines[3])), 6, "records 2 to 6"},
		"key id changed":        {with(4, strings.Replace(lines[3], `"key_id":"`, `"key_id":"0`, 1)), 4, "not among the keys"},
		"cut in a line":         {with(6, lines[5][:100]), 6, "cut short"},
		"member added":          {with(6, strings.TrimSuffix(lines[5], "}")+`,"status":"failed"}`), 6, "damaged"},
		"newer version":         {with(2, `{"v":3,"anything":true}`), 2, "format version 3"},
		"pretty-printed":        {[]string{"{", `  "v": 1,`}, 1, "reformatted"},
		"endless line":          {with(2, strings.Repeat("x", maxLineBytes)), 2, "longer than"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := verifyLines(test.lines)
			wantBadRecord(t, err, test.seq, test.reason)
		})
	}
}

func TestEveryChangeToAnExportIsCaught(t *testing.T) {
	for name, value := range map[string]string{"rapid.checks": "1000", "rapid.seed": "1"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(t, f.Value.Set(value))
			t.Cleanup(func() { must(t, f.Value.Set(f.DefValue)) })
		}
	}
	whole := sampleLines(t)
	_, pruned := prunedLines(t)
	t.Run("whole", func(t *testing.T) { checkChanges(t, whole, trusting(testKey)) })
	t.Run("pruned", func(t *testing.T) { checkChanges(t, pruned, trusting(testKey)) })
	t.Run("whole and anchored", func(t *testing.T) { checkChanges(t, whole, anchored(anchorOf(t, whole[5]))) })
	t.Run("pruned and anchored", func(t *testing.T) { checkChanges(t, pruned, anchored(anchorOf(t, pruned[6]))) })
}

func checkChanges(t *testing.T, original []string, options VerifyOptions) {
	_, err := Verify(strings.NewReader(strings.Join(original, "\n")), options)
	must(t, err)
	// The last two kinds of change show only against an anchor.
	kinds := 7
	if options.Anchors != nil {
		kinds = 9
	}
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Clone(original)
		i := rapid.IntRange(0, len(lines)-1).Draw(t, "line")
		other := (i + rapid.IntRange(1, len(lines)-1).Draw(t, "distance")) % len(lines)
		line := []byte(lines[i])
		// Positions are spread evenly, where rapid would favour the small ones.
		at := int(rapid.Uint32().Draw(t, "position") * 2654435761 % uint32(len(line)))
		switch rapid.IntRange(0, kinds-1).Draw(t, "change") {
		case 0:
			line[at] ^= rapid.ByteRange(1, 255).Draw(t, "bits")
			lines[i] = string(line)
		case 1:
			lines[i] = string(slices.Delete(line, at, at+1))
		case 2:
			lines[i] = string(slices.Insert(line, max(at, 1), rapid.Byte().Draw(t, "byte")))
		case 3:
			lines[i] = string(line[:max(at, 1)])
		case 4:
			lines = slices.Delete(lines, i, i+1)
		case 5:
			lines[i], lines[other] = lines[other], lines[i]
		case 6:
			lines = slices.Insert(lines, other, lines[i])
		case 7:
			lines = lines[:max(i, 1)]
		case 8:
			lines = rewritten(t, lines, i)
		}
		_, err := Verify(strings.NewReader(strings.Join(lines, "\n")), options)
		if _, ok := errors.AsType[*VerifyError](err); !ok {
			t.Fatalf("got %v, want a bad record in\n%s", err, strings.Join(lines, "\n"))
		}
	})
}

// rewritten edits a line and mends all that follows, as the holder of the key can.
func rewritten(t *rapid.T, lines []string, edited int) []string {
	var out []string
	var last head
	var first int64
	for i, line := range lines {
		l, err := parseLine([]byte(line))
		record, decodeErr := decode(l.record)
		if i == edited {
			record.Code = "rewritten"
		}
		if i > 0 {
			record.Prev = last.hash
		}
		text, encodeErr := json.Marshal(struct {
			Record
			Caller    struct{} `json:"caller,omitzero"`
			Arguments struct{} `json:"arguments,omitzero"`
		}{Record: record})
		if err := errors.Join(err, decodeErr, encodeErr); err != nil {
			t.Fatal(err)
		}
		l.record, l.hash, first = text, hashOf(text), cmp.Or(first, record.Seq)
		if l.signed() {
			l.sign(testKey, first, record.Seq)
			first = 0
		}
		out, last = append(out, string(l.appendLine(nil))), head{record.Seq, l.hash}
	}
	if _, err := verifyLines(out); err != nil {
		t.Fatalf("the rewrite shows without an anchor: %v", err)
	}
	return out
}

func TestAnExportAsPeopleSaveIt(t *testing.T) {
	lines := sampleLines(t)
	want, err := verifyLines(lines)
	must(t, err)
	windows := strings.Join(lines, "\r\n") + "\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	for _, text := range []string{"\uFEFF" + windows, windows + "\r\n \n\n", wide, strings.Join(lines, "\r")} {
		if got, err := verifyLines([]string{text}); err != nil || got != want {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
	for _, text := range []string{"", "\uFEFF\r\n"} {
		if _, err := verifyLines([]string{text}); !errors.Is(err, ErrEmpty) {
			t.Errorf("got %v, want %v", err, ErrEmpty)
		}
	}
	broken := io.MultiReader(strings.NewReader(windows[:100]), iotest.ErrReader(io.ErrClosedPipe))
	if _, err := Verify(broken, trusting(testKey)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

func TestVerifyTakesSeveralKeys(t *testing.T) {
	store := newSQLite(t)
	c := openChain(t, store)
	add(t, c, marked())
	add(t, openWith(t, Options{Store: store, SigningKey: otherKey}, patient()), marked())
	_, err := c.Verify(t.Context(), trusting(otherKey, testKey))
	must(t, err)
	_, err = c.Verify(t.Context(), trusting(testKey))
	wantBadRecord(t, err, 2, "not among the keys")
	_, err = c.Verify(t.Context(), trusting())
	wantError(t, err, "at least one public key")
}

func TestVerifyChecksTheWholeStore(t *testing.T) {
	type damage struct {
		sql    string
		seq    int64
		reason string
	}
	damages := []damage{
		{"UPDATE postern_audit SET record = replace(record, 'intent', 'refused') WHERE seq = 3", 3, "was changed"},
		{"UPDATE postern_audit_parts SET value = '{ }' WHERE name = 'result'", 1, "result part does not match"},
		{"UPDATE postern_audit_parts SET salt = upper(salt) || '=' WHERE name = 'brief'", 1, "brief part does not match"},
		{"UPDATE postern_audit_parts SET seq = 2 WHERE name = 'sealed'", 1, "sealed part is missing"},
		{"UPDATE postern_audit SET subject = '', email = '' WHERE seq = 1", 1, "caller part is missing"},
		{"UPDATE postern_audit SET subject = 'x' WHERE seq = 2", 2, "search columns"},
		{"DELETE FROM postern_audit WHERE seq = 3", 3, "missing"},
		{"DELETE FROM postern_audit WHERE seq > 4", 5, "the index of marks names record 5"},
		{"UPDATE postern_audit SET seq = 7 WHERE seq = 6", 6, "search columns"},
		{"UPDATE postern_audit SET unix_micros = 0 WHERE seq = 2", 2, "search columns"},
		{"DELETE FROM postern_audit_marks WHERE mark = 'b'", 3, "index of marks"},
		{"UPDATE postern_audit_marks SET mark = 'z' WHERE mark = 'b'", 3, "index of marks"},
		{"INSERT INTO postern_audit_marks VALUES ('z', 4)", 4, "index of marks"},
		{"INSERT INTO postern_audit_marks VALUES ('z', -1)", 1, "index of marks"},
	}
	for _, column := range []string{"event", "operation_id", "tool", "subject", "email", "status"} {
		damages = append(damages, damage{fmt.Sprintf("UPDATE postern_audit SET %s = 'x' WHERE seq = 1", column), 1, "search columns"})
	}
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		fill(t, c)
		execSQL(t, store, `CREATE TABLE records AS SELECT * FROM postern_audit; CREATE TABLE marks AS SELECT * FROM postern_audit_marks;
			CREATE TABLE parts AS SELECT * FROM postern_audit_parts`)
		for _, d := range damages {
			execSQL(t, store, d.sql)
			_, err := c.Verify(t.Context(), trusting(testKey))
			wantBadRecord(t, err, d.seq, d.reason)
			execSQL(t, store, `DELETE FROM postern_audit; INSERT INTO postern_audit SELECT * FROM records;
				DELETE FROM postern_audit_marks; INSERT INTO postern_audit_marks SELECT * FROM marks;
				DELETE FROM postern_audit_parts; INSERT INTO postern_audit_parts SELECT * FROM parts`)
			wantChain(t, c, 6)
		}
	})
}

func TestVerifyAndExportWhileReplicasAppend(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, marked("m"))
		for range 20 {
			appended := []<-chan error{start(t.Context(), c, marked("m")), start(t.Context(), c, marked("n")), start(t.Context(), c, marked("m"))}
			_, err := c.Verify(t.Context(), trusting(testKey))
			must(t, err)
			_, err = verifyLines([]string{export(t, c)})
			must(t, errors.Join(err, <-appended[0], <-appended[1], <-appended[2]))
		}
	})
}

func FuzzLine(f *testing.F) {
	lines := strings.Split(fixture(f, "v1/export.jsonl")+fixture(f, "v2/export.jsonl"), "\n")
	options := VerifyOptions{Keys: append(fixtureKey(f, "v1/audit.pub").Keys, fixtureKey(f, "v2/audit.pub").Keys...)}
	for _, line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if l, err := parseLine([]byte(line)); err == nil && string(l.appendLine(nil)) != line {
			t.Errorf("got %q back", l.appendLine(nil))
		}
		report, err := Verify(strings.NewReader(line), options)
		if err == nil && !strings.Contains(strings.Join(lines, ""), report.HeadHash) {
			t.Errorf("a head that was never signed verifies: %+v", report)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("a\x00\xff\n", []byte("{\"a\":\"\xff\\ud800\",\n\"a\":1e999}"))
	for _, depth := range []int{9998, 9999, 10000} {
		f.Add("", []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
	}
	f.Fuzz(func(t *testing.T, s string, raw []byte) {
		record := Record{Version: version, Seq: 1, Event: Intent, Tool: s, Caller: Caller{Subject: s}, Reason: s, Sealed: raw, Marks: []string{s}, Arguments: raw}
		r, err := newRow(&record)
		if err != nil {
			return
		}
		text := r.appendLine(nil)
		if !jsontext.Value(text).IsValid(lenient) || !utf8.Valid(text) || strings.ContainsAny(string(text), "\x00\r\n") {
			t.Fatalf("%q cannot be stored as one line of text", text)
		}
		l, err := parseLine(text)
		must(t, err)
		back, err := decode(l.record)
		must(t, err)
		must(t, (&verifier{}).checkParts(&back, l.parts))
		if columnsOf(back) != columnsOf(record) || !slices.Equal(indexKeys(back.Marks), indexKeys(record.Marks)) {
			t.Errorf("got %+v, which is indexed unlike %+v", back, record)
		}
	})
}
