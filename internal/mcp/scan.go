package mcp

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// cutArguments splits params.arguments from the rest of the body, so that what
// is wrong with them can be answered as a tool's error. It judges nothing: both
// parts are parsed strictly afterwards, and a second "arguments" stays in the rest.
func cutArguments(body []byte) (rest, arguments []byte) {
	decoder := lenientDecoder(body)
	defer release(decoder)
	if !enter(decoder, "params") || !enter(decoder, "arguments") {
		return body, nil
	}
	start := len(body) - len(bytes.TrimLeft(body[decoder.InputOffset():], ": \t\r\n"))
	text, err := decoder.ReadValue()
	size := len(text)
	if err != nil {
		if size = sizeIfTooDeep(body[start:]); size == 0 {
			return body, nil
		}
	}
	return slices.Concat(body[:start], []byte("{}"), body[start+size:]), body[start : start+size]
}

// enter moves into the next value, an object, as far as the named member's value.
func enter(decoder *jsontext.Decoder, name string) bool {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() != '"' {
			return false
		}
		if token.String() == name {
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
}

// sizeIfTooDeep measures, by its brackets alone, a container that is nested
// past what jsontext can follow. It returns 0 for anything else.
func sizeIfTooDeep(text []byte) int {
	const tooDeep = 9_000
	depth, deepest, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '[' || c == '{'):
			depth++
			deepest = max(deepest, depth)
		case !quoted && (c == ']' || c == '}'):
			depth--
		}
		if depth <= 0 {
			if deepest < tooDeep {
				return 0
			}
			return i + 1
		}
	}
	return 0
}

// apparentTool returns the first tool that a malformed message names, so that
// its refusal can be recorded.
func apparentTool(body []byte) string {
	if firstText(body, "method") != string(mcp.MethodToolsCall) {
		return ""
	}
	return firstText(body, "params", "name")
}

func firstText(body []byte, path ...string) string {
	decoder := lenientDecoder(body)
	defer release(decoder)
	for _, name := range path {
		if !enter(decoder, name) {
			return ""
		}
	}
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() != '"' {
		return ""
	}
	return token.String()
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func lenientDecoder(body []byte) *jsontext.Decoder {
	decoder, _ := decoders.Get().(*jsontext.Decoder)
	decoder.Reset(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return decoder
}

// release keeps a decoder for another request, but not the body that it read.
func release(decoder *jsontext.Decoder) {
	decoder.Reset(new(bytes.Buffer))
	decoders.Put(decoder)
}
