package update

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

func TestOnlyTheScalarsChange(t *testing.T) {
	forms := []string{
		"k%d: {ä😀: old, pin: @} # old\n", "k%d:\n  # pin: old\n  pin:   '@'\n", "k%d:\n  pin:\n    \"@\"\n\n",
		"k%d:\n  pin: >-\n    @\n", "k%[1]d: {pin: &a%[1]d @, again: *a%[1]d}\n",
	}
	rapid.Check(t, func(t *rapid.T) {
		mark := rapid.SampledFrom([]string{"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}).Draw(t, "mark")
		var before, after string
		var renewed []string
		for i := range rapid.IntRange(1, 6).Draw(t, "keys") {
			form := fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), i)
			form = strings.ReplaceAll(form, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))
			becomes := "old"
			if i == 0 || rapid.Bool().Draw(t, "renewed") {
				becomes, renewed = "renewed", append(renewed, fmt.Sprint("k", i))
			}
			before, after = before+strings.Replace(form, "@", "old", 1), after+strings.Replace(form, "@", becomes, 1)
		}
		content := encodeLike([]byte(mark), before)
		root := yamldoc.Parse("f", content, new(yamldoc.Problems))
		var edits []edit
		for _, key := range renewed {
			edits = append(edits, edit{root.Get(key).Get("pin"), "renewed"})
		}
		got, err := replace("f", content, edits)
		if err != nil || !bytes.HasPrefix(got, []byte(mark)) || !bytes.Equal(got, encodeLike([]byte(mark), after)) {
			t.Fatalf("got %q and %v, want %q", got, err, after)
		}
	})
}

func FuzzReplace(f *testing.F) {
	for _, seed := range []string{"pin: old\nb: old\n", "pin: \"o\\x6cd\"\nb: old\n", "pin: two\n  lines\n", "pin: &old old\nb: *old\n", "\xff\xfep\x00\x00\xd8"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var problems yamldoc.Problems
		root := yamldoc.Parse("f", content, &problems)
		if len(problems) > 0 || !root.Get("pin").IsText() {
			return
		}
		edited, err := replace("f", content, []edit{{root.Get("pin"), "new"}})
		if err != nil {
			return
		}
		now := yamldoc.Parse("f", edited, &problems)
		other := root.Get("b")
		if now.Get("pin").RawText() != "new" || (other != root.Get("pin") && now.Get("b").RawText() != other.RawText()) {
			t.Errorf("%q became %q", content, edited)
		}
	})
}
