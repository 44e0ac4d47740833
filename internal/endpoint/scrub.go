package endpoint

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// probeBytes of a secret are enough to find it, since backends cut what they quote.
const probeBytes = 12

// scrub returns at most size bytes of text, with every part of the secrets masked.
func scrub(text string, secrets []value.Value, size int) string {
	// The extra bytes are only searched, to find a secret that the cut divides.
	text = text[:min(len(text), size+probeBytes)]
	hidden := make([]bool, len(text))
	distinct := map[string]bool{}
	eachText(value.List(secrets), func(secret string) { distinct[secret] = true })
	for secret := range distinct {
		for _, spelling := range spellings(secret) {
			hide(hidden, text, spelling)
		}
	}
	var shown strings.Builder
	for i := range min(len(text), size) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString(masked)
		}
	}
	if len(text) > size {
		shown.WriteString("…")
	}
	return value.Shorten(shown.String(), size)
}

// eachText visits the strings, numbers and field names in v.
func eachText(v value.Value, visit func(string)) {
	switch v := v.(type) {
	case value.String:
		visit(string(v))
	case value.Number:
		visit(string(v))
	case value.List:
		for _, item := range v {
			eachText(item, visit)
		}
	case value.Object:
		for _, field := range v {
			visit(field.Name)
			eachText(field.Value, visit)
		}
	}
}

// spellings is how an error may quote a secret: as it is, or in JSON, Go, SQL or a URL.
func spellings(secret string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return slices.Compact([]string{
		secret,
		unquoted(string(value.JSON(value.String(secret)))),
		unquoted(strconv.Quote(secret)),
		strings.ReplaceAll(secret, "'", "''"),
		url.QueryEscape(secret),
		url.PathEscape(secret),
	})
}

// hide marks each place where text has the secret, or a long enough start of it.
func hide(hidden []bool, text, secret string) {
	probe := secret[:min(len(secret), probeBytes)]
	for at := 0; probe != ""; at++ {
		found := strings.Index(text[at:], probe)
		if found < 0 {
			return
		}
		at += found
		for i := 0; i < len(secret) && at+i < len(text) && text[at+i] == secret[i]; i++ {
			hidden[at+i] = true
		}
	}
}
