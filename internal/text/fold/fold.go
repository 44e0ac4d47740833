// Package fold gives one spelling to texts that a database may take to be equal.
// MySQL's usual collations ignore case, accents, width and invisible characters.
package fold

import (
	"bytes"
	"encoding/hex"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// rare stands for any character beyond Unicode's first plane that has no plain spelling.
// Older collations take them all for one, and newer ones know more of them than the table does.
const rare = string(utf8.RuneError)

// Name keeps what a collation's first level sees of a text. It leaves printable
// ASCII in lower case as it is. Stored locks are named by it, so what it gives must not change.
func Name(text string) string {
	var folded strings.Builder
	for _, r := range norm.NFKD.String(cases.Fold().String(norm.NFKD.String(strings.Map(respell, text)))) {
		switch {
		case unicode.IsControl(r):
		case r < utf8.RuneSelf:
			folded.WriteRune(r)
		case unicode.IsDigit(r):
			folded.WriteRune(digit(r))
		default:
			folded.WriteString(weights().of(r))
		}
	}
	return folded.String()
}

// respell covers what MySQL's collations, old and new, weigh otherwise than the table does.
func respell(r rune) rune {
	if plain, differs := exceptions[r]; differs {
		return plain
	}
	return r
}

// In exceptions, -1 is no character.
var exceptions = map[rune]rune{
	0x0345: -1, 0x06de: -1, 0x1cf7: -1, 'ı': 'i', 'Ŀ': 'l', 'ŀ': 'l', 0x09f4: '1', 0x09f5: '2', 0x09f6: '3', 0x09f7: '4',
	0x1abf: 'w', 0x1acc: 'g', 0x1acd: 'r', 0x1ace: 't', 0x1de3: 'r', 0x1de8: 'b', 0x1deb: 'f', 0x1ded: 'o', 0x1dee: 'p',
	0x1df0: 'u', 0x1df1: 'w', 0x1df2: 'a', 0x1df3: 'o', 0x1df4: 'u',
	0xa75a: 'r', 0xa75b: 'r', 0xa79a: 'a', 0xa79b: 'a', 0xa79c: 'o', 0xa79d: 'o', 0xa79e: 'u', 0xa79f: 'u',
	0xa7c0: 'a', 0xa7c1: 'a', 0xa7c2: 'w', 0xa7c3: 'w', 0xa7d8: 's', 0xa7d9: 's',
}

// digit relies on each script's digits coming in runs of ten, from zero.
func digit(r rune) rune {
	zero := r
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + (r-zero)%10
}

// Loosely also leaves out punctuation and leading zeros, as a database does in
// reading a UUID or a number. It gives one spelling to many texts that differ.
func Loosely(text string) string {
	name := Name(text)
	if strings.Contains(name, rare) {
		return rare
	}
	var folded []byte
	for _, c := range []byte(name) {
		if c == 'y' {
			c = 'u' // Each is ü in some collation.
		}
		repeatsS := c == 's' && bytes.HasSuffix(folded, []byte("s")) // ß is s in one, and ss in another.
		if 'a' <= c && c <= 'z' && !repeatsS || '1' <= c && c <= '9' || c == '0' && folded != nil || c >= utf8.RuneSelf {
			folded = append(folded, c)
		}
	}
	return string(folded)
}

// table has the weights of the Unicode Collation Algorithm.
type table struct {
	mu       sync.Mutex
	collator *collate.Collator
	// ascii has the plain spelling of each weight that has one, such as "o" for that of ø and "ae" for that of æ.
	ascii map[string]string
}

var weights = sync.OnceValue(func() *table {
	t := &table{collator: collate.New(language.Und, collate.Loose), ascii: map[string]string{"": ""}}
	add := func(text string) { t.ascii[t.key(text)] = strings.ToLower(text) }
	for first := ' '; first <= '~'; first++ {
		add(string(first))
		for second := 'a'; unicode.IsLower(first) && second <= 'z'; second++ {
			add(string([]rune{first, second}))
		}
	}
	return t
})

func (t *table) key(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.collator.KeyFromString(new(collate.Buffer), text))
}

func (t *table) of(r rune) string {
	key := t.key(string(r))
	if plain, ok := t.ascii[key]; ok {
		return plain
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) { // It may be newer than the table.
		return ""
	}
	if r >= utf8.RuneError {
		return rare
	}
	return "·" + hex.EncodeToString([]byte(key))
}
