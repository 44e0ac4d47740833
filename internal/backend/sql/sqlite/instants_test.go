package sqlite

import "testing"

// An index or a sort goes wrong under a collation that is not an order.
func FuzzInstantsAreInOneOrder(f *testing.F) {
	f.Add("2026-01-01 12:00:00", "2026-01-01T11:00:00-02:00", "2026-01-01 12:30x")
	f.Add("0000-01-01T00:00:00+02:00", "9999-12-31T23:00:00-02:00", "2")
	f.Add("0000-01-01", "9999-12-31T23:00:00-02:00", "2026-01-01")
	f.Add("9999-12-31T23:00:00-02:00", "2", "2026-01-01")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		ab, bc, ac := compareInstants(a, b), compareInstants(b, c), compareInstants(a, c)
		if compareInstants(b, a) != -ab || ab == bc && ac != ab {
			t.Errorf("%q, %q and %q compare as %d, %d and %d", a, b, c, ab, bc, ac)
		}
	})
}
