package chain

import (
	"crypto/rand"
	"fmt"
	"testing"
)

// BenchmarkOperation appends an intent and its outcome, as a write server does.
func BenchmarkOperation(b *testing.B) {
	for name, newStore := range map[string]func(testing.TB) string{"sqlite": newSQLite, "postgres": newPostgres} {
		for _, parallelism := range []int{1, 16} {
			b.Run(fmt.Sprint(name, "/", parallelism), func(b *testing.B) {
				c := openChain(b, newStore(b))
				add(b, c, marked())
				b.SetParallelism(parallelism)
				b.ResetTimer()
				b.RunParallel(func(turns *testing.PB) {
					for turns.Next() {
						id, r := rand.Text(), fullRecord()
						r.Result, r.Reason, r.Marks = nil, "", []string{"op:" + id, "call:" + id, "key:" + id, "secrets"}
						r, err := c.Append(b.Context(), Entry{Record: r})
						if err == nil {
							r.Result, r.Marks = []byte(`{"id":7}`), []string{"op:" + id, "done:" + id}
							_, err = c.Append(b.Context(), Entry{Record: r})
						}
						if err != nil {
							b.Error(err)
						}
					}
				})
			})
		}
	}
}
