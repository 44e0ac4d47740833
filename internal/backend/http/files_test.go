package http_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const png = "\x89PNG\r\n\x1a\n\x00\x00\xff"

var pngText = base64.StdEncoding.EncodeToString([]byte(png))

func TestFilesAreSent(t *testing.T) {
	const file = "args: {file: {type: object, optional: true}}, safe: true, "
	g := serve(t, answer(`{"ok":true}`), map[string]string{
		"parts": file + `http: {method: POST, path: /scan, multipart: {tags: [a, 2], none: null, file: "${args.file}"}}`,
		"raw":   file + `http: {method: PUT, path: /scan, body: "${args.file}"}`,
	})
	picture := `{"file":{"filename":"é 1.png","encoding":"base64","content":"` + pngText + `"}}`
	for range 2 {
		g.call(t, "parts", picture).Want(t, "ok", "true")
	}
	got := g.take(t, 2)
	wantEqual(t, "the same call again", got[1].body, got[0].body)
	boundary := strings.TrimPrefix(got[0].Header.Get("Content-Type"), "multipart/form-data; boundary=")
	wantEqual(t, "parts", strings.NewReplacer("--"+boundary, "|", "\r\n", " ", "Content-Disposition: form-data; ", "").Replace(strings.Replace(got[0].body, png, "PNG", 1)),
		`| name="tags"  a | name="tags"  2 | name="file"; filename="é 1.png" Content-Type: image/png  PNG |-- `)

	for arguments, want := range map[string]string{
		picture:                    "image/png " + png,
		`{"file":{"content":"é"}}`: "text/plain; charset=utf-8 é",
		`{"file":{"content":"","content_type":"Text/CSV"}}`: "text/csv ",
		`{}`: " ",
	} {
		g.call(t, "raw", arguments).Want(t, "ok", "true")
		sent := g.take(t, 1)[0]
		wantEqual(t, arguments, sent.Header.Get("Content-Type")+" "+sent.body, want)
	}

	for keys, code := range map[string]string{
		`"content":"a","filename":"a\r\nX-Admin: 1"`:          "invalid_arguments",
		`"content":"a","filename":"a\"; name=\"admin"`:        "invalid_arguments",
		`"content":"a","filename":"../a"`:                     "invalid_arguments",
		`"content":"a","content_type":"a/b\r\nX-Admin: 1"`:    "invalid_arguments",
		`"content":"a=b","encoding":"base64"`:                 "invalid_arguments",
		`"contents":"a"`:                                      "invalid_arguments",
		`"content":"YQ==","encoding":"hex"`:                   "invalid_arguments",
		`"content":"` + strings.Repeat("a", replyBytes) + `"`: "too_large",
	} {
		g.call(t, "parts", `{"file":{`+keys+`}}`).Want(t, "error.code", code)
	}
	g.take(t, 0)
}

func TestARawReplyKeepsItsKind(t *testing.T) {
	blob := func(mediaType, body string) string {
		return fmt.Sprintf(`"mimeType":%q,"blob":%q`, mediaType, base64.StdEncoding.EncodeToString([]byte(body)))
	}
	for _, c := range []struct {
		api  http.HandlerFunc
		want string
	}{
		{answerAs("application/octet-stream", png), `[{"type":"image","data":"` + pngText + `","mimeType":"image/png"}]`},
		{answerAs("image/png", "\x00 is no picture"), blob("image/png", "\x00 is no picture")},
		{answerAs("application/pdf", "%PDF-1.7"), blob("application/pdf", "%PDF-1.7")},
		{answerAs("audio/ogg", "OggS\x00"), `"type":"audio"`},
		{answerAs("image/svg+xml", "café "+viewerToken), `[{"type":"text","text":"café [redacted]"}]`},
		{answerAs("image/png", png+viewerToken), `\"code\":\"unavailable\"`},
		{answerAs("image/png", png+strings.Repeat("a", 40<<10)), "was cut to fit"},
		{func(w http.ResponseWriter, _ *http.Request) { http.Error(w, png, http.StatusNotFound) }, `\"code\":\"not_found\"`},
	} {
		g := serve(t, c.api, map[string]string{"get": "http: {path: /file}, returns: {kind: raw}"})
		if got := g.client.Request(t.Context(), "tools/call", `{"name":"api_get"}`).Body.String(); !strings.Contains(got, c.want) {
			t.Errorf("got %.300s, want %s", got, c.want)
		}
	}
}

func TestAFileOfAnyKindIsPagedOrAttached(t *testing.T) {
	get := map[string]string{"get": "http: {path: /file}, returns: {kind: auto}"}
	picture := png + strings.Repeat("a", 40<<10)
	got := serve(t, answerAs("application/octet-stream", picture), get).client.Request(t.Context(), "tools/call", `{"name":"api_get"}`).Body.String()
	if !strings.Contains(got, `{"type":"image","data":"`+base64.StdEncoding.EncodeToString([]byte(picture))) {
		t.Errorf("got %.300s, want the image", got)
	}
	text := strings.Repeat("<p>a line</p>\n", 4000)
	g := serve(t, answerAs("text/html", text), get)
	first := g.call(t, "get", `{}`)
	second := g.call(t, "get", `{"cursor":"`+first.Get("next_cursor")+`"}`)
	if joined := first.Get("text") + second.Get("text"); joined != text {
		t.Errorf("the pages have %d bytes of %d: %.300s", len(joined), len(text), first.Text)
	}
}
