package chain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// sharing returns a record with refs to another's parts, and none of their values.
func sharing(r, from Record, names ...Part) Record {
	r.Parts = map[Part]Ref{}
	for _, name := range names {
		r.Parts[name] = from.Parts[name]
	}
	return r
}

// storedParts lists the table of parts as SEQ:NAME.
func storedParts(t testing.TB, c *Chain) string {
	t.Helper()
	keys, err := queryAll(t.Context(), c.store.readers, func(key *string) []any { return []any{key} },
		`SELECT CAST(seq AS text) || ':' || name FROM postern_audit_parts ORDER BY seq, name`)
	must(t, err)
	return strings.Join(keys, " ")
}

func wantParts(t testing.TB, c *Chain, want string) {
	t.Helper()
	if got := storedParts(t, c); got != want {
		t.Errorf("got the parts %q, want %q", got, want)
	}
}

func newestOf(t testing.TB, view View, mark string) Record {
	t.Helper()
	for record, err := range view.Marked(t.Context(), mark) {
		must(t, err)
		return record
	}
	t.Fatalf("no record is marked %q", mark)
	return Record{}
}

var ana = Caller{Subject: "s-ana", Email: "ana@example.com"}

func payment(id string) Record {
	r := intent(id)
	r.Caller, r.Arguments = ana, []byte(`{"cents":500}`)
	return r
}

func TestAPartIsStoredOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		first := add(t, c, Entry{Record: payment("a")})
		refs := maps.Clone(first.Parts)
		second := first
		second.Event, second.Result = Outcome, []byte(`{"id":7}`)
		second = add(t, c, Entry{Record: second})
		add(t, c, Entry{Record: sharing(Record{Event: Replayed}, second, CallerPart, ArgumentsPart, ResultPart)})
		add(t, c, Entry{Record: first, Guard: func(_ context.Context, _ View, r *Record) error {
			delete(r.Parts, ArgumentsPart)
			r.Arguments, r.Parts[ResultPart] = []byte(`{}`), second.Parts[ResultPart]
			return nil
		}})

		if !maps.Equal(first.Parts, refs) {
			t.Errorf("the caller's map became %v", first.Parts)
		}
		wantParts(t, c, "1:arguments 1:caller 2:result 4:arguments")
		var got []string
		for _, r := range collect(t, c.Search(t.Context(), Filter{Caller: ana.Email, OldestFirst: true})) {
			got = append(got, r.Caller.Subject+string(r.Arguments)+string(r.Result))
		}
		want := []string{`s-ana{"cents":500}`, `s-ana{"cents":500}{"id":7}`, `s-ana{"cents":500}{"id":7}`, `s-ana{}{"id":7}`}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		wantChain(t, c, 4)
	})
}

func TestEqualValuesHaveUnlikeDigests(t *testing.T) {
	c := openChain(t, newSQLite(t))
	first, second := add(t, c, Entry{Record: payment("a")}), add(t, c, Entry{Record: payment("a")})
	if first.Parts[CallerPart].Digest == second.Parts[CallerPart].Digest {
		t.Error("a guess at an erased value could be checked against its digest")
	}
}

func TestARefMustNameAnEarlierRecord(t *testing.T) {
	c := openChain(t, newSQLite(t))
	ref := add(t, c, Entry{Record: payment("a")}).Parts[ArgumentsPart]
	for _, refs := range []map[Part]Ref{{ResultPart: {}}, {ArgumentsPart: {2, ref.Digest}}, {ArgumentsPart: {1, "short"}}, {"state": ref}} {
		wantError(t, <-start(t.Context(), c, Entry{Record: Record{Event: Outcome, Parts: refs}}), "names no part of an earlier record")
	}
	wantChain(t, c, 1)
}

func TestOnlyWhatIsAskedForIsLoaded(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		whole := add(t, c, Entry{Record: wholeRecord()})
		bare := whole
		bare.Caller, bare.Reason = Caller{}, ""
		bare.Arguments, bare.About, bare.Preview, bare.Result, bare.Sealed, bare.Brief = nil, nil, nil, nil, nil, nil
		some := bare
		some.Caller, some.Sealed = whole.Caller, whole.Sealed

		view, err := c.View(t.Context(), "k:1")
		must(t, err)
		seen := newestOf(t, view, "k:1")
		twins := []*Record{new(seen), {}, new(seen)}
		must(t, c.LoadAll(t.Context(), twins, CallerPart, SealedPart))
		for name, test := range map[string]struct{ got, want Record }{
			"LoadAll":       {*twins[0], some},
			"LoadAll, none": {*twins[1], Record{}},
			"LoadAll, twin": {*twins[2], some},
			"a view":        {seen, bare},
			"Load some":     {loaded(t, c, seen, CallerPart, SealedPart), some},
			"Load all":      {loaded(t, c, seen), whole},
			"search none":   {collect(t, c.SearchParts(t.Context(), Filter{}))[0], bare},
			"search some":   {collect(t, c.SearchParts(t.Context(), Filter{}, CallerPart, SealedPart))[0], some},
		} {
			if !reflect.DeepEqual(test.got, test.want) {
				t.Errorf("%s: got %+v, want %+v", name, test.got, test.want)
			}
		}

		execSQL(t, store, `UPDATE postern_audit_parts SET value = '{"due":13}' WHERE name = 'preview'`)
		wantError(t, c.Load(t.Context(), &seen, PreviewPart), "record 1 cannot be read: its preview part does not match")
		wantError(t, c.LoadAll(t.Context(), twins, PreviewPart), "its preview part does not match")

		execSQL(t, store, "ALTER TABLE postern_audit_parts RENAME TO elsewhere")
		view, err = c.View(t.Context(), "k:1")
		must(t, err)
		newestOf(t, view, "f:1")
		_, _, err = c.Unsettled(t.Context(), 0)
		must(t, err)
	})
}

func TestAGuardLoadsAndSharesThePartsOfItsOwnBatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		add(t, c, Entry{Record: payment("stored")})
		follow := func(id string) Entry {
			return Entry{Guard: func(ctx context.Context, view View, r *Record) error {
				earlier := newestOf(t, view, "op:"+id)
				if earlier.Arguments != nil {
					t.Errorf("a view shows the arguments of %s", id)
				}
				*r = sharing(outcome(id, "succeeded"), earlier, CallerPart, ArgumentsPart)
				err := c.Load(ctx, &earlier, ArgumentsPart)
				r.Result = earlier.Arguments
				return err
			}}
		}
		must(t, errors.Join(addBatch(t, c, Entry{Record: payment("staged")}, follow("staged"), follow("stored"))...))
		outcomes := collect(t, c.Search(t.Context(), Filter{Event: Outcome, Caller: ana.Subject}))
		if len(outcomes) != 2 || slices.ContainsFunc(outcomes, func(r Record) bool { return string(r.Result) != `{"cents":500}` }) {
			t.Errorf("got %+v, want two outcomes with the arguments as their result", outcomes)
		}
		wantChain(t, c, 4)
	})
}

func TestALineHasTheMembersThatItHadInFormat1(t *testing.T) {
	c := openChain(t, newSQLite(t))
	add(t, c, Entry{Record: fullRecord()})
	add(t, c, marked("a"))
	old, lines := strings.Split(fixture(t, "v1/export.jsonl"), "\n"), strings.Split(export(t, c), "\n")
	for i := range 2 {
		var want, got map[string]jsontext.Value
		must(t, errors.Join(json.Unmarshal([]byte(old[i]), &want), json.Unmarshal([]byte(lines[i]), &got)))
		for name, value := range want {
			if !slices.Contains([]string{"v", "time", "prev", "hash", "key_id", "signature"}, name) && string(got[name]) != string(value) {
				t.Errorf("line %d: got %s for %s, want %s", i+1, got[name], name, value)
			}
		}
	}
}

func TestAChangedPartOfAnExportIsCaught(t *testing.T) {
	c := openChain(t, newSQLite(t))
	first := add(t, c, Entry{Record: Record{Event: Intent, Caller: ana, Arguments: []byte("123")}})
	add(t, c, Entry{Record: sharing(Record{Event: Outcome}, first, CallerPart, ArgumentsPart)})
	lines := strings.Split(export(t, c), "\n")
	l, err := parseLine([]byte(lines[1]))
	must(t, err)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(lines[1]) }
	with := func(parts ...part) string {
		changed := l
		changed.parts = parts
		return string(changed.appendLine(nil))
	}
	caller, arguments := l.parts[0], l.parts[1]
	for name, test := range map[string]struct {
		line   string
		seq    int64
		reason string
	}{
		"edited":             {edit(":123,", ":124,"), 2, "arguments part does not match"},
		"moved to the salt":  {with(caller, part{arguments.partKey, arguments.salt + "1", []byte("23")}), 2, "arguments part does not match"},
		"added":              {with(caller, arguments, part{partKey{name: ResultPart}, caller.salt, caller.value}), 2, "result part does not match"},
		"added with no salt": {edit(`,"salts"`, `,"result":1,"salts"`), 2, "not its parts"},
		"repeated":           {edit(`,"arguments":123`, `,"arguments":9,"arguments":123`), 2, "not its parts"},
		"another member":     {edit(`,"salts"`, `,"status":"failed","salts"`), 2, "not its parts"},
		"spaced":             {edit(":123,", ": 123,"), 2, "not its parts"},
		"without its salt":   {edit(`,"arguments":"`+arguments.salt+`"`, ""), 2, "not its parts"},
		"removed":            {with(caller), 1, "arguments part is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := verifyLines([]string{lines[0], test.line})
			wantBadRecord(t, err, test.seq, test.reason)
		})
	}
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReadersHoldFewLargePartsAtOnce(t *testing.T) {
	const size, distinct, most = 900_000, 60, 6 * maxPageBytes
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		var last Record
		for range distinct {
			last = add(t, c, Entry{Record: Record{Event: Intent, Arguments: fmt.Appendf(nil, "%q", strings.Repeat("x", size-2))}})
		}
		replay := Entry{Record: sharing(Record{Event: Replayed}, last, ArgumentsPart)}
		must(t, errors.Join(addBatch(t, c, slices.Repeat([]Entry{replay}, maxPage)...)...))

		before, seen := liveBytes(), 0
		measure := func() {
			if seen++; seen%40 == 1 {
				if got := liveBytes() - before; got > most {
					t.Fatalf("%d bytes are held, want at most %d", got, most)
				}
			}
		}
		for r, err := range c.Search(t.Context(), Filter{OldestFirst: true}) {
			if measure(); err != nil || len(r.Arguments) != size {
				t.Fatalf("got %d bytes of arguments and %v, want %d", len(r.Arguments), err, size)
			}
		}
		_, err := c.store.verify(t.Context(), trusting(testKey), func(Record, bool) { measure() })
		must(t, err)
		if seen != 2*(distinct+maxPage) {
			t.Errorf("got %d records, want each twice", seen)
		}
		must(t, c.Export(t.Context(), writerFunc(func([]byte) { measure() })))
	})
}
