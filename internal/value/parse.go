package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// ParseError says where and why a JSON text was refused. Its Reason quotes
// nothing of the text, which may be sensitive.
type ParseError struct {
	// Path is the names and indexes that lead to the fault.
	Path   []string
	Reason string
	// OverLimit is set when the JSON is sound but passes a limit.
	OverLimit bool
}

func (e *ParseError) Error() string {
	if len(e.Path) == 0 {
		return "the JSON " + e.Reason
	}
	return strings.Join(e.Path, ".") + " " + e.Reason
}

// Parse reads exactly one JSON value. It refuses duplicate names, invalid
// UTF-8, and nesting and numbers past the limits. Its error is a *ParseError.
func Parse(text []byte, within Limits) (Value, error) {
	p, _ := parsers.Get().(*parser)
	defer p.release()
	p.begin(text, within)
	v, err := p.value()
	if err == nil {
		if _, end := p.decoder.ReadToken(); !errors.Is(end, io.EOF) {
			return nil, &ParseError{Reason: "has more after its end"}
		}
		return v, nil
	}
	if refused, ok := errors.AsType[*ParseError](err); ok {
		return nil, refused
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return nil, &ParseError{Path: pathOf(syntax.JSONPointer), Reason: "is given twice"}
	}
	return nil, &ParseError{Reason: "is malformed"}
}

type parser struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
	within  Limits
}

// parsers saves growing a decoder's stacks for each text.
var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) begin(text []byte, within Limits) {
	p.source, p.within = *bytes.NewBuffer(text), within
	p.decoder.Reset(&p.source)
}

// release keeps the parser, but not the text that it read.
func (p *parser) release() {
	p.begin(nil, Limits{})
	parsers.Put(p)
}

func (p *parser) value() (Value, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if p.decoder.StackDepth() > p.within.Nesting {
		return nil, p.overLimit("is nested more than %d deep", p.within.Nesting)
	}
	switch token.Kind() {
	case 't', 'f':
		return Bool(token.Bool()), nil
	case '"':
		return String(token.String()), nil
	case '0':
		return p.number(token.String())
	case '[':
		return p.list()
	case '{':
		return p.object()
	default:
		return nil, nil
	}
}

func (p *parser) number(digits string) (Value, error) {
	if len(digits) > p.within.NumberLength {
		return nil, p.overLimit("has a number of more than %d characters", p.within.NumberLength)
	}
	if at := strings.IndexAny(digits, "eE"); at >= 0 {
		exponent, err := strconv.Atoi(digits[at+1:])
		if err != nil || exponent > p.within.Exponent || exponent < -p.within.Exponent {
			return nil, p.overLimit("has a number with an exponent beyond %d", p.within.Exponent)
		}
	}
	return Number(digits), nil
}

func (p *parser) list() (Value, error) {
	list := List{}
	for p.decoder.PeekKind() != ']' {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := p.decoder.ReadToken()
	return list, err
}

func (p *parser) object() (Value, error) {
	// Most objects fit here, and then take one allocation of just their size.
	var few [16]Field
	fields := few[:0]
	for p.decoder.PeekKind() != '}' {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		field := Field{Name: token.String()}
		if field.Value, err = p.value(); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	_, err := p.decoder.ReadToken()
	return append(Object{}, fields...), err
}

func (p *parser) overLimit(format string, limit int) error {
	return &ParseError{Path: pathOf(p.decoder.StackPointer()), Reason: fmt.Sprintf(format, limit), OverLimit: true}
}

// pathOf keeps the path short enough for a message.
func pathOf(pointer jsontext.Pointer) []string {
	const mostTokens, mostBytes = 4, 64
	var path []string
	for token := range pointer.Tokens() {
		if path = append(path, Shorten(token, mostBytes)); len(path) == mostTokens {
			break
		}
	}
	return path
}
