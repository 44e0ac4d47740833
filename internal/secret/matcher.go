package secret

import (
	"bytes"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	wholeOnly = math.MaxInt
	// longestOverlap is how far from its end a match is searched for the start of
	// another. Without a bound, a long secret such as aaa… takes quadratic time.
	longestOverlap = 64
)

// Matcher finds any number of secrets in one pass. It is safe for concurrent use.
type Matcher struct {
	// secrets are sorted, so those that share a prefix are neighbours, as in a trie.
	secrets []sought
	// prefix is the length from which the start of a secret counts as the secret.
	prefix int
	starts starts
}

type sought struct {
	text, mask string
	// alone is set for a secret that counts only where it is the whole text.
	alone bool
	// apart is set for a secret that does not count as part of a longer run of digits.
	apart bool
}

// surroundings is what a match has on either side.
type surroundings struct{ nothing, digit bool }

func (s sought) countsAmid(around surroundings) bool {
	return (!s.alone || around.nothing) && (!s.apart || !around.digit)
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// followsNumber reports whether before ends in a digit that is no part of an escape, such as %20.
func followsNumber(before []byte) bool {
	last := before[max(len(before)-len(`\u0000`), 0):]
	return isDigit(last[len(last)-1]) && !bytes.ContainsAny(last, `%\`)
}

func newMatcher(secrets []sought, prefix int) *Matcher {
	secrets = slices.DeleteFunc(secrets, func(s sought) bool { return s.text == "" })
	slices.SortStableFunc(secrets, func(a, b sought) int { return strings.Compare(a.text, b.text) })
	m := &Matcher{secrets: secrets, prefix: prefix}
	for i, s := range secrets {
		m.starts.add(s.text, i)
	}
	return m
}

// Redact masks each secret in text. It does not modify text, and returns it if none is there.
func (m *Matcher) Redact(text []byte) []byte { return m.redact(text, len(text)) }

// RedactString is Redact for a string.
func (m *Matcher) RedactString(text string) string {
	if nextStart(&m.starts, text, 0) == len(text) {
		return text // A reply may have millions of these, so it is not copied.
	}
	return string(m.Redact([]byte(text)))
}

// redact returns the first size bytes of text. Secrets that overlap share one mask.
func (m *Matcher) redact(text []byte, size int) []byte {
	var shown []byte
	done := 0
	for at := nextStart(&m.starts, text, 0); at < size; at = nextStart(&m.starts, text, max(at+1, done-longestOverlap)) {
		length, mask := m.longest(text[at:], surroundings{nothing: at == 0, digit: at > done && followsNumber(text[:at])})
		if length == 0 {
			continue
		}
		if at >= done {
			shown = append(append(shown, text[done:at]...), mask...)
		}
		done = max(done, at+length)
	}
	if done == 0 {
		return text[:size]
	}
	return append(shown, text[min(done, size):size]...)
}

// reading is one way to read the text so far: its first size bytes spell the first
// depth bytes of each of the secrets.
type reading struct {
	secrets     []sought
	size, depth int
	// Text such as %25 or \\ may be an escape, or the secret's own bytes. An encoder
	// treats them all alike, so the first choice for a kind of escape holds for
	// the rest of the secret. That keeps the readings few.
	decoded, verbatim kinds
}

// longest returns the size and the mask of the longest match at the start of text, or 0.
func (m *Matcher) longest(text []byte, before surroundings) (size int, mask string) {
	pending := append(make([]reading, 0, 4), reading{secrets: m.secrets})
	for len(pending) > 0 {
		r := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		r.skipAgreed(text)
		atEnd := r.size == len(text)
		if r.size > size && m.countsInPart(r, text[r.size:]) {
			size, mask = r.size, r.secrets[0].mask
		}
		for ; len(r.secrets) > 0 && len(r.secrets[0].text) == r.depth; r.secrets = r.secrets[1:] {
			around := surroundings{nothing: before.nothing && atEnd, digit: before.digit || (!atEnd && isDigit(text[r.size]))}
			if r.size > size && r.secrets[0].countsAmid(around) {
				size, mask = r.size, r.secrets[0].mask
			}
		}
		if !atEnd {
			pending = r.appendNext(pending, text[r.size:])
		}
	}
	return size, mask
}

// countsInPart reports whether the start of a secret, which rest follows, must be masked.
// A short one must be where a message has cut a text that quotes the secret.
func (m *Matcher) countsInPart(r reading, rest []byte) bool {
	if r.size >= m.prefix {
		return len(rest) == 0 || utf8.RuneStart(rest[0])
	}
	return m.prefix != wholeOnly && r.depth >= places && bytes.HasPrefix(rest, []byte("…"))
}

// skipAgreed passes the plain ASCII that the text and all the secrets go on with.
func (r *reading) skipAgreed(text []byte) {
	rest, low, high := text[r.size:], r.secrets[0].text[r.depth:], r.secrets[len(r.secrets)-1].text[r.depth:]
	n := 0
	for n < min(len(rest), len(low), len(high)) && rest[n] == low[n] && rest[n] == high[n] && rest[n] < utf8.RuneSelf && kindOf(rest[n]) == 0 {
		n++
	}
	r.size, r.depth = r.size+n, r.depth+n
}

// appendNext adds each reading that goes on from r with the start of rest.
func (r reading) appendNext(pending []reading, rest []byte) []reading {
	literal := escape{string(rest[:1]), 1}
	kind := kindOf(rest[0])
	if kind == 0 {
		return r.appendStep(pending, literal)
	}
	ambiguous := false
	for _, e := range escapesAt(rest) {
		if e.meaning != literal.meaning {
			pending = r.appendStep(pending, e)
		} else if decoding := r; !ambiguous && r.verbatim&kind == 0 {
			ambiguous, decoding.decoded = true, r.decoded|kind
			pending = decoding.appendStep(pending, e)
		}
	}
	if ambiguous {
		if r.decoded&kind != 0 {
			return pending
		}
		r.verbatim |= kind
	}
	return r.appendStep(pending, literal)
}

func (r reading) appendStep(pending []reading, e escape) []reading {
	if r.secrets = narrow(r.secrets, r.depth, e.meaning); e.size == 0 || len(r.secrets) == 0 {
		return pending
	}
	r.size, r.depth = r.size+e.size, r.depth+len(e.meaning)
	return append(pending, r)
}

// narrow keeps the secrets that go on with more after the depth bytes that they share.
func narrow(secrets []sought, depth int, more string) []sought {
	goesOn := func(i int) bool { return strings.HasPrefix(secrets[i].text[depth:], more) }
	if len(secrets) > 0 && goesOn(0) && goesOn(len(secrets)-1) {
		return secrets
	}
	secrets = secrets[sort.Search(len(secrets), func(i int) bool { return secrets[i].text[depth:] >= more }):]
	return secrets[:sort.Search(len(secrets), func(i int) bool { return !goesOn(i) })]
}
