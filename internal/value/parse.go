package value

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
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
func Parse(text []byte, within Limits) (Value, error) { return parse(text, within, false) }

// replyDigits bounds the length and the exponent of a reply's numbers. Any
// double fits, and so does an integer of 1,024 bits.
const replyDigits = 400

// ParseReply reads what a backend wrote as ordinary parsers do: the last of a
// repeated name counts, and what is not Unicode becomes U+FFFD. A number too
// large to work with cheaply is kept as text. Only nesting can pass a limit.
func ParseReply(text []byte, within Limits) (Value, error) {
	within.NumberLength, within.Exponent = max(within.NumberLength, replyDigits), max(within.Exponent, replyDigits)
	return parse(text, within, true)
}

func parse(text []byte, within Limits, isReply bool) (Value, error) {
	p, _ := parsers.Get().(*parser)
	defer p.release()
	p.begin(text, within, isReply)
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
	isReply bool
}

// parsers saves growing a decoder's stacks for each text.
var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) begin(text []byte, within Limits, isReply bool) {
	p.source, p.within, p.isReply = *bytes.NewBuffer(text), within, isReply
	p.decoder.Reset(&p.source, jsontext.AllowDuplicateNames(isReply), jsontext.AllowInvalidUTF8(isReply))
}

// release keeps the parser, but not the text that it read.
func (p *parser) release() {
	p.begin(nil, Limits{}, false)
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
	switch isLong := len(digits) > p.within.NumberLength; {
	case !isLong && exponentWithin(digits, p.within.Exponent):
		return Number(digits), nil
	case p.isReply:
		return String(digits), nil
	case isLong:
		return nil, p.overLimit("has a number of more than %d characters", p.within.NumberLength)
	default:
		return nil, p.overLimit("has a number with an exponent beyond %d", p.within.Exponent)
	}
}

func exponentWithin(digits string, most int) bool {
	at := Number(digits).exponentAt()
	if at < 0 {
		return true
	}
	exponent, err := strconv.Atoi(digits[at+1:])
	return err == nil && exponent <= most && exponent >= -most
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
	if p.isReply {
		fields = lastOfEachName(fields)
	}
	_, err := p.decoder.ReadToken()
	return append(Object{}, fields...), err
}

// lastOfEachName gives the first field of each name the last one's value, and drops the others.
func lastOfEachName(fields []Field) []Field {
	// Up to this many fields, a search is quicker than a map.
	const few = 64
	var places map[string]int
	if len(fields) > few {
		places = make(map[string]int, len(fields))
	}
	kept := fields[:0]
	for _, field := range fields {
		at, seen := places[field.Name]
		if places == nil {
			at = slices.IndexFunc(kept, func(f Field) bool { return f.Name == field.Name })
			seen = at >= 0
		} else if !seen {
			places[field.Name] = len(kept)
		}
		if seen {
			kept[at] = field
		} else {
			kept = append(kept, field)
		}
	}
	return kept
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
