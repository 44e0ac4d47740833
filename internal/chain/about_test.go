package chain

import (
	"slices"
	"testing"
	"time"
)

func concerning(r Record, about string) Record {
	r.About = []byte(about)
	return r
}

func TestSearchByCustomerClientAndCode(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		first := concerning(payment("a"), `{"customer":7.0,"shop":"é\u0000"}`)
		first.Caller.Client = "bot"
		first = add(t, c, Entry{Record: first})
		add(t, c, Entry{Record: concerning(payment("b"), `{"customer":"7.0","order":7}`)})
		failed := sharing(outcome("a", "failed"), first, CallerPart, AboutPart)
		failed.Code = "conflict"
		add(t, c, Entry{Record: failed})
		add(t, c, Entry{Record: concerning(Record{Event: Refused, State: []byte(`{"code":"conflict"}`)}, `{"customer":"7"}`)})
		wantChain(t, c, 4)

		seven := About{"customer", "7"}
		for filter, want := range map[Filter][]int64{
			{About: seven}: {4, 3, 1},
			{About: seven, OldestFirst: true, Limit: 2}:  {1, 3},
			{About: seven, Event: Intent, Limit: 1}:      {1},
			{About: seven, AfterSeq: 1, BeforeSeq: 4}:    {3},
			{About: seven, Current: true, Client: "bot"}: {3},
			{About: About{"customer", "7.0"}}:            {2},
			{About: About{"shop", "é\x00"}}:              {3, 1},
			{About: About{"shop", "7"}}:                  nil,
			{Client: "bot"}:                              {3, 1},
			{Client: "bot", Limit: 1}:                    {3},
			{Code: "conflict", Limit: 1}:                 {3},
			{Code: "confl_ct"}:                           nil,
		} {
			if got := seqs(t, c.Search(t.Context(), filter)); !slices.Equal(got, want) {
				t.Errorf("%+v: got %v, want %v", filter, got, want)
			}
		}
		for filter, want := range map[Filter]int{{About: seven}: 1, {About: About{"order", "7"}}: 0, {Client: "other"}: 0, {Code: "conflict"}: 1} {
			if got, err := c.CountOutcomes(t.Context(), filter, time.Hour); err != nil || len(got) != want {
				t.Errorf("%+v: got the counts %v and %v, want %d", filter, got, err, want)
			}
		}
	})
}

func TestTheIndexOfCustomersIsVerifiedAndPruned(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		refusal := Entry{Record: concerning(Record{Event: Refused}, `{"customer":7}`)}
		add(t, c, refusal)
		pruneBefore(t, c, add(t, c, refusal))
		wantPruned(t, c, 1)

		seven, eight := About{"customer", "7"}.key(), About{"customer", "8"}.key()
		for _, change := range []string{
			`INSERT INTO postern_audit_marks VALUES ('` + eight + `', 2)`,
			`DELETE FROM postern_audit_marks WHERE mark = '` + seven + `'`,
			`DELETE FROM postern_audit_marks WHERE mark = '` + eight + `'`,
		} {
			execSQL(t, store, change)
			_, err := c.Verify(t.Context(), trusting(testKey))
			wantBadRecord(t, err, 2, "index of marks differs")
		}
	})
}

func FuzzParseAbout(f *testing.F) {
	f.Add("customer=a=b")
	f.Add("=")
	f.Fuzz(func(t *testing.T, text string) {
		if about, err := ParseAbout(text); err == nil && (about.String() != text || indexKey(about.key()) != about.key()) {
			t.Errorf("%q was read as %+v", text, about)
		}
	})
}
