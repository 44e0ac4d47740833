package legible

import (
	"strings"
	"testing"
)

func TestOrdinaryTextConcealsNothing(t *testing.T) {
	for _, text := range []string{
		"", " Zoë\tpays\r\nnow\n", "Prix\u00a0: 5\u202f000 €", "請求書\u3000を探す", "葛\U000E0100飾区", "청구서 찾기", "Tìm hóa đơn",
		"می\u200cخواهم", "API\u200cها", "חשבונית\u200f (PDF)\u200e", "\u0600١٢", "क्\u200dष", "അവന്\u200d ", "ค้นหา\u200bใบแจ้งหนี้", "ᠮᠣᠩ\u180bᠭᠣᠯ",
		"⚠\ufe0f ℹ\ufe0f 1\ufe0f\u20e3", "👩🏽\u200d💻", "🏳\ufe0f\u200d🌈", "🙂\u200d↔\ufe0f", "\U0001FAE9", taggedFlags[1] + taggedFlags[2],
	} {
		if at := Concealed(text); at >= 0 {
			t.Errorf("%+q is refused at %d", text, at)
		}
	}
}

func TestConcealedFindsTheFirstHiddenCharacter(t *testing.T) {
	// The bar stands before it.
	for _, marked := range []string{
		"a|\u200bb", "a|\u200db", "a|\u200cb", "|\ufeffa", "a|\u00adb", "a|\u2060b", "a|\u200eb", "a|\u2028b", "a|\rb", "a|\x1b[2J", "a|\x00", "a|\u0085",
		"אב|\u202e", "אב|\u2066", "אב\u200f|\u200f", "می\u200c|\u200cخ", "a|\u3164", "a|\u2800", "a|\ue000", "a|\U000E0041", "a|\ufe0f", "東|\u200d京",
		"😀\ufe0f|\ufe0f", "😀|\U000E0100", "😀|\u200da", "葛\U000E0100|\U000E0101", "🏴|\U000E0068\U000E0069\U000E007F", taggedFlags[0] + "|\U000E0041",
	} {
		if got, want := Concealed(strings.Replace(marked, "|", "", 1)), strings.Index(marked, "|"); got != want {
			t.Errorf("%+q: got %d, want %d", marked, got, want)
		}
	}
}

func FuzzConcealedIsNoStricterThanHides(f *testing.F) {
	f.Add("a\u202eb 👩\u200d💻 \xff")
	f.Fuzz(func(t *testing.T, text string) {
		if Concealed(text) >= 0 && !Hides(text) {
			t.Errorf("%+q is refused, and a page would show all of it", text)
		}
	})
}
