package sqltext

import "testing"

func TestSets(t *testing.T) {
	for text, want := range map[string]bool{
		`UPDATE t SET a = :a, "b" = 2, c = now(), d = :d::date, e = NULL WHERE id = :id AND a <> b`: true,
		`UPDATE t SET a = a + :a WHERE id = :id`:                                                    false,
		`UPDATE t SET a = concat("a", :a) WHERE id = :id`:                                           false,
		`UPDATE t SET state = 'refunded' WHERE id = :id`:                                            false,
		`INSERT INTO t VALUES (:a)`:                                                                 false,
	} {
		if got := Inspect(Postgres, text, true).Sets; got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
