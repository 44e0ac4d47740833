package suggest_test

import (
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/text/suggest"
)

func TestNearest(t *testing.T) {
	among := []string{"minimum", "maximum", "type", "id", "invoice_id"}
	for word, want := range map[string]string{
		"maximun":                  "maximum",
		"minimun":                  "minimum",
		"tpye":                     "type",
		"ID":                       "id",
		"invoiceId":                "invoice_id",
		"zz":                       "",
		"":                         "",
		"description":              "",
		strings.Repeat("x", 1<<20): "",
	} {
		if got, ok := suggest.Nearest(word, among); got != want || ok != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %t, want %q", word, got, ok, want)
		}
	}
}
