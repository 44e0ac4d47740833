package chain

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// appendLine adds l as a line of an export, without the line break.
func (l link) appendLine(out []byte) []byte {
	out = append(out, bytes.TrimSuffix(l.record, []byte("}"))...)
	if format, _ := formatOf(l.record); format >= 2 {
		out = appendParts(out, l.parts)
	}
	out = fmt.Appendf(out, `,"hash":"%s"`, l.hash)
	if l.signed() {
		out = fmt.Appendf(out, `,"key_id":"%s","signature":"%s"`, l.keyID, l.signature)
	}
	return append(out, '}')
}

// emptyParts are the members that every line has, as in format 1.
var emptyParts = map[Part]string{CallerPart: "{}", ArgumentsPart: "null"}

// appendParts adds each part as a member, and then their salts.
func appendParts(out []byte, parts []part) []byte {
	var salts []byte
	for _, name := range allParts {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.name == name }); i >= 0 {
			out = append(fmt.Appendf(out, `,"%s":`, name), parts[i].value...)
			salts = fmt.Appendf(salts, `,"%s":"%s"`, name, parts[i].salt)
		} else if empty, always := emptyParts[name]; always {
			out = fmt.Appendf(out, `,"%s":%s`, name, empty)
		}
	}
	if salts != nil {
		out = fmt.Appendf(out, `,"salts":{%s}`, salts[1:])
	}
	return out
}

// parseLine is the inverse of appendLine. It works from the end of the line,
// where no text of a caller's can stand.
func parseLine(line []byte) (link, error) {
	format, err := formatOf(line)
	if err != nil {
		return link{}, err
	}
	var l link
	rest, closed := bytes.CutSuffix(line, []byte("}"))
	rest, l.signature = cutMember(rest, "signature")
	rest, l.keyID = cutMember(rest, "key_id")
	rest, l.hash = cutMember(rest, "hash")
	if !closed || l.hash == "" || (l.keyID == "") != (l.signature == "") {
		return link{}, errors.New("it does not end with a hash, or a hash, key id and signature, so it is damaged or cut short")
	}
	if format >= 2 {
		if rest, l.parts, err = cutParts(rest); err != nil {
			return link{}, err
		}
	}
	l.record = append(slices.Clip(rest), '}')
	return l, nil
}

// cutMember removes a final ,"name":"value" from text, if its value is not empty.
func cutMember(text []byte, name string) (rest []byte, value string) {
	rest, quoted := bytes.CutSuffix(text, []byte(`"`))
	start := bytes.LastIndexByte(rest, '"') + 1
	before, named := bytes.CutSuffix(rest[:start], []byte(`,"`+name+`":"`))
	if !quoted || !named || start == len(rest) {
		return text, ""
	}
	return before, string(rest[start:])
}

// cutParts divides an object that lacks its closing brace after "prev", the last signed member.
func cutParts(text []byte) (signed []byte, parts []part, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
	values := map[Part][]byte{}
	_, err = d.ReadToken()
	for err == nil && d.InputOffset() < int64(len(text)) {
		var name Part
		var value jsontext.Value
		if name, value, err = readMember(d); signed != nil {
			values[name] = value.Clone()
		} else if name == "prev" {
			signed = text[:d.InputOffset()]
		}
	}
	var salts map[Part]string
	if err != nil || signed == nil || (values["salts"] != nil && json.Unmarshal(values["salts"], &salts) != nil) {
		return nil, nil, errMalformed
	}
	for _, name := range allParts {
		if salt, has := salts[name]; has {
			parts = append(parts, part{partKey{name: name}, salt, values[name]})
		}
	}
	// Parts have one spelling, so that no change to an export goes unseen.
	if !bytes.Equal(appendParts(nil, parts), text[len(signed):]) {
		return nil, nil, errors.New("what follows its signed bytes is not its parts and their salts, so it was changed")
	}
	return signed, parts, nil
}

func readMember(d *jsontext.Decoder) (Part, jsontext.Value, error) {
	token, err := d.ReadToken()
	if err != nil {
		return "", nil, err
	}
	name := Part(token.String())
	value, err := d.ReadValue()
	return name, value, err
}
