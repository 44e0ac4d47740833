package mcp

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

func TestBodyAndText(t *testing.T) {
	for _, c := range []struct {
		result, body, text string
		notJSON            bool
	}{
		{result: `{"content":[{"type":"text","text":"[1]"}],"structuredContent":{"a":1}}`, body: `{"a":1}`, text: "[1]"},
		{result: `{"content":[{"type":"text","text":"[9007199254740993]\n"}]}`, body: "[9007199254740993]", text: "[9007199254740993]\n"},
		{result: `{"content":[{"type":"text","text":"See:"},{"type":"image","text":"no"},{"type":"resource","resource":{"text":"it"}},
			{"type":"resource","resource":{"blob":"AA=="}}]}`, text: "See:\nit", notJSON: true},
		{result: `{"content":null,"resultType":"complete"}`},
	} {
		result, err := parseResult(answer{result: []byte(c.result), hide: hiding(nil)}, value.DefaultLimits())
		must(t, err)
		want(t, "body", value.Text(result.Body), c.body)
		want(t, "text", result.Text, c.text)
		want(t, "not JSON", result.NotJSON != nil, c.notJSON)
	}
}

func TestHidingFindsEscapedAndPartialSecretsAndSparesShortValues(t *testing.T) {
	hide := hiding([]string{`p"a<ss word`, "first-line\nsecond-line", "1"})
	want(t, "hidden", hide(`p"a<ss word, p\"a<ss word, p\"a\u003css word, p%22a%3Css+word, second-line, 1`),
		strings.Repeat(secret.Mask+", ", 5)+"1")
}

func FuzzParseResult(f *testing.F) {
	f.Add(`{"content":[{"type":"text","text":"{\"a\":\"the-s\\u0065cret\"}"}]}`)
	f.Add(`{"content":[{"type":"resource","resource":{"text":"the-secret"}}],"structuredContent":{"the-secret":1},"isError":true}`)
	f.Fuzz(func(t *testing.T, text string) {
		result, err := parseResult(answer{result: []byte(text), hide: hiding([]string{"the-secret"})}, value.DefaultLimits())
		if err != nil {
			return
		}
		if items, _ := result.Items(); strings.Contains(result.Text+value.Text(value.List{result.Body, result.Content, items}), "the-secret") {
			t.Errorf("the secret shows in %+v", result)
		}
	})
}

func FuzzLineWriter(f *testing.F) {
	f.Add("ab\n\n123456789\n12345678\nend", uint8(2))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		const limit, long = 8, "a line past the limit"
		var got, wanted []string
		w := lineWriter{limit: limit, onLine: func(line []byte) { got = append(got, string(line)) }, onLong: func() { got = append(got, long) }}
		for chunk := range slices.Chunk([]byte(output), int(size)+1) {
			_, err := w.Write(chunk)
			must(t, err)
		}
		w.flush()
		for line := range strings.SplitSeq(output, "\n") {
			if len(line) > limit {
				line = long
			}
			if line != "" {
				wanted = append(wanted, line)
			}
		}
		if !slices.Equal(got, wanted) {
			t.Errorf("got %q, want %q", got, wanted)
		}
	})
}

func FuzzDefinition(f *testing.F) {
	f.Add(`{"name":"a","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
	f.Add(`{"name":"a","name":"b","annotations":{"readOnlyHint":true},"annotations":{"readOnlyHint":"true"}}`)
	f.Fuzz(func(t *testing.T, entry string) {
		tools := toolList{}
		name, fields := tools.add([]byte(entry), value.DefaultLimits())
		if _, err := tools.admit(Call{Tool: name}, true); err != nil {
			return
		}
		annotations, _ := fields.Get("annotations").(value.Object)
		if fields.Get("name") != value.String(name) || annotations.Get("readOnlyHint") != value.Bool(true) {
			t.Errorf("%q may run as a read, and its definition is %s", name, value.JSON(fields))
		}
	})
}

type discarded struct{ io.Writer }

func (discarded) Close() error { return nil }

func FuzzAChildsLineAnswersOnlyItsRequest(f *testing.F) {
	for _, seed := range []string{`{"id":7,"result":{}}`, `{"id":7,"method":"ping"}`, `{"id":"8","error":{"code":1}}`, "a banner"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		s, id := newStdio(discarded{io.Discard}, hiding(nil)), mcp.NewRequestId(int64(7))
		reply := s.expect(id)
		// A second copy must not block on a request that has its answer.
		s.receive([]byte(line))
		s.receive([]byte(line))
		if len(reply) > 0 && (!jsontext.Value(line).IsValid(value.Lenient) || (<-reply).ID.String() != id.String()) {
			t.Errorf("%q was taken for the answer", line)
		}
	})
}
