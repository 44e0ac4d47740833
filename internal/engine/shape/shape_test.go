package shape

import (
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func anyObject(t *rapid.T, depth int) value.Object {
	object := value.Object{}
	for i := range rapid.IntRange(0, []int{3, 6, 60}[depth]).Draw(t, "fields") {
		name := strings.Repeat("n", rapid.SampledFrom([]int{0, 5, 5, 700}).Draw(t, "name")) + strconv.Itoa(i)
		object = append(object, value.Field{Name: name, Value: anyValue(t, depth-1)})
	}
	return object
}

func anyValue(t *rapid.T, depth int) value.Value {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case kind == 0 && depth >= 0:
		return anyObject(t, depth)
	case kind == 1 && depth >= 0:
		list := value.List{}
		for range rapid.IntRange(0, 8).Draw(t, "items") {
			list = append(list, anyValue(t, depth-1))
		}
		return list
	case kind == 2:
		return value.Number("1" + strings.Repeat("7", rapid.SampledFrom([]int{0, 20, 900}).Draw(t, "digits")))
	case kind == 3:
		return nil
	default:
		return value.String(strings.Repeat(rapid.SampledFrom([]string{"a", "é", "\x00", `"`, "😀"}).Draw(t, "unit"), rapid.IntRange(0, 2000).Draw(t, "length")))
	}
}

func TestFitIsBoundedValidAndSaysWhatItCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object, room := anyObject(t, 2), rapid.IntRange(400, 4000).Draw(t, "room")
		fitted := Fit(object, room, "")
		encoded := value.ForModel(fitted)
		if len(encoded) > room || !json.Valid(encoded) {
			t.Fatalf("got %d bytes for a room of %d: %s", len(encoded), room, encoded)
		}
		cut, _ := fitted.Get("cut").(value.List)
		if fits := value.Size(object) <= room; fits != value.Equal(fitted, object) || fits == (len(cut) > 0) {
			t.Fatalf("fits is %t, but the result is %s", fits, encoded)
		}
	})
}

func TestFitKeepsSmallFieldsWhole(t *testing.T) {
	huge := value.String(strings.Repeat("x", 5<<20))
	got := Fit(value.Object{{Name: "body", Value: huge}, {Name: "id", Value: value.String("doc_1")}}, 1000, "Ask for less.")
	if got.Get("id") != value.String("doc_1") || len(value.Text(got.Get("body"))) < 800 || !strings.HasSuffix(value.Text(got.Get("hint")), "Ask for less.") {
		t.Errorf("got %s", value.ForModel(got))
	}
}

func FuzzCursor(f *testing.F) {
	list := &catalog.Tool{Returns: catalog.Returns{Limit: args.Paging{Default: 20, Max: 100}}}
	first := FirstPage(list)
	f.Add(first.encode(position{offset: 40, number: 3, size: 20, skip: 2, token: "next"}))
	f.Add("AQ")
	f.Add("\x01\x28\x03\x14\x02next")
	f.Fuzz(func(t *testing.T, text string) {
		// Anyone can compute the check, and no mutation would pass it by chance.
		checked := base64.RawURLEncoding.EncodeToString(append([]byte(text), first.check([]byte(text))...))
		for _, cursor := range []string{text, checked} {
			page, err := PageOf(list, tool.Call{Cursor: cursor}, nil)
			if err != nil {
				continue
			}
			again, err := PageOf(list, tool.Call{Cursor: page.encode(page.position)}, nil)
			if err != nil || again.position != page.position || page.offset < page.skip || page.skip < 0 || page.size < 1 || page.size > 100 {
				t.Fatalf("%q read as %+v, and then as %+v, %v", cursor, page.position, again.position, err)
			}
		}
	})
}

func FuzzAnyReplyFitsItsRoom(f *testing.F) {
	f.Add(`[{"id":1,"text":"`+strings.Repeat("a", 600)+`"},2]`, `[{"type":"image","mimeType":"image/png","data":"AA=="}]`)
	f.Add(`{"items":[`+strings.Repeat("1,", 400)+`1]}`, `[{"type":"resource_link","uri":"a:b"},{"type":"resource","resource":{"uri":"a:b","blob":"!"}}]`)
	f.Add(`{"has_more":true,"total":"7","next":{}}`, `[{"type":"text","text":"words"}]`)
	f.Fuzz(func(t *testing.T, text, content string) {
		const room = 512
		body, _ := value.ParseReply([]byte(text), value.DefaultLimits())
		blocks, _ := value.ParseReply([]byte(content), value.DefaultLimits())
		reply := &backend.Reply{Value: body, Text: text, Fields: value.Object{{Name: "body", Value: body}}}
		reply.Content, _ = blocks.(value.List)
		for _, kind := range []catalog.Kind{catalog.One, catalog.List, catalog.Text, catalog.Document, catalog.Raw, catalog.Auto} {
			read := &catalog.Tool{Tool: tool.Tool{ReadOnly: true}, Returns: catalog.Returns{Kind: kind, Limit: args.Paging{Default: 1000, Max: 1000}}}
			run := &engine.Run{Tool: read, Last: reply, Vars: value.Object{{Name: "steps", Value: value.Object{{Name: "last", Value: reply.Fields}}}}}
			result, media, _ := Result(t.Context(), run, FirstPage(read), room)
			if value.Size(result) > room || (media != nil && kind != catalog.Auto) {
				t.Errorf("%s gave %s and %s", kind, value.ForModel(result), value.JSON(media))
			}
		}
	})
}
