package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
)

const page = "https://mcp.example.com/page"

// A chat reads a body by its maker's documented rules. It returns the text that it would search for markup.
var chats = map[config.NoticeFormat]func(body []byte) (string, error){
	config.SlackNotice: func(body []byte) (string, error) {
		var m struct {
			Text        string `json:"text"`
			UnfurlLinks *bool  `json:"unfurl_links"`
			UnfurlMedia *bool  `json:"unfurl_media"`
		}
		// It splits a longer text, which would end a code span.
		if err := strictly(body, &m); err != nil || m.Text == "" || utf8.RuneCountInString(m.Text) > 4000 {
			return "", errors.Join(err, errors.New("invalid_payload"))
		}
		return outsideCodeSpans(m.Text)
	},
	config.GoogleChatNotice: func(body []byte) (string, error) {
		var m struct {
			Text string `json:"text"`
		}
		if err := strictly(body, &m); err != nil || m.Text == "" || len(body) > 32000 {
			return "", errors.Join(err, errors.New("INVALID_ARGUMENT"))
		}
		return outsideCodeSpans(m.Text)
	},
	config.TeamsNotice: readCard,
}

func strictly(body []byte, into any) error {
	return json.Unmarshal(body, into, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
}

var (
	codeSpan = regexp.MustCompile("`[^`\n]+`")
	// active works even where other markup does not: a mention, a link or a card's function.
	active = regexp.MustCompile(`<|@|//|\{\{|\w\.com`)
)

func outsideCodeSpans(text string) (string, error) {
	if found := active.FindString(strings.TrimSuffix(text, page)); found != "" {
		return "", fmt.Errorf("%q would act", found)
	}
	return codeSpan.ReplaceAllString(text, ""), nil
}

func readCard(body []byte) (string, error) {
	type element struct {
		Type, Text, Weight, Spacing string
		Wrap, IsSubtle              bool
		Inlines                     []element
	}
	var m struct {
		Type        string
		Attachments [1]struct {
			ContentType string
			ContentURL  *string
			Content     struct {
				Schema        string `json:"$schema"`
				Type, Version string
				Body          []element
				Actions       [1]struct{ Type, Title, URL string }
			}
		}
	}
	err := strictly(body, &m)
	card := m.Attachments[0].Content
	// RichTextBlock came with version 1.2.
	got := fmt.Sprintln(m.Type, m.Attachments[0].ContentType, card.Type, card.Version, card.Actions[0].Type)
	if err != nil || got != "message application/vnd.microsoft.card.adaptive AdaptiveCard 1.2 Action.OpenUrl\n" || len(body) > 28000 {
		return "", errors.Join(err, fmt.Errorf("no card: %s", got))
	}
	var markdown string
	for _, block := range card.Body {
		if (block.Type == "TextBlock") != (block.Text != "") || (block.Type == "RichTextBlock") != (block.Inlines != nil) {
			return "", fmt.Errorf("no such element: %v", block)
		}
		markdown += block.Text
		for _, run := range block.Inlines {
			if run.Type != "TextRun" || active.MatchString(run.Text) {
				return "", fmt.Errorf("%v would act", run)
			}
		}
	}
	return markdown + card.Actions[0].URL, nil
}

func TestEachChatTakesItsFormAndFindsNoMarkupInAValue(t *testing.T) {
	const hostile = "user ` *user* <!channel> <users/all> <at>user</at> @here\n[user](https://user.com) {{DATE(2017-02-14T06:00:00Z)}}"
	// No notice has more values than this that a user or a backend can lengthen.
	m := Message{Text: "Look.", Link: page, Fields: []Field{
		{"summary", hostile}, {"caller", strings.Repeat("😀", 9000)}, {"approver", strings.Repeat(".a", 9000)},
		{"reason", strings.Repeat("\"", 9000)}, {"operator", hostile + strings.Repeat("😀", 9000)}, {"code", ""},
	}}
	for format, read := range chats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			taken := make(chan string, 1)
			chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				markup, err := read(body)
				if err != nil || r.Header.Get("Content-Type") != "application/json" || !strings.Contains(string(body), "*user*") {
					t.Errorf("got %v for %s", err, body)
					w.WriteHeader(http.StatusBadRequest)
				}
				taken <- markup
			}))
			defer chat.Close()
			w := newWorld(t, nil)
			options := w.options("ours")
			options.Format, options.Transport = format, nil
			options.URL = func() (*url.URL, error) { return url.Parse(chat.URL) }
			options.Message = func(context.Context, chain.Record) (Message, error) { return m, nil }
			w.owe("ours", "a")
			w.start(options)
			if markup := <-taken; strings.Contains(markup, "user") || !strings.HasPrefix(markup, "Look.") || !strings.HasSuffix(markup, page) {
				t.Errorf("the chat reads %q as markup, want the sentence, the link and no value", markup)
			}
		})
	}
}

func TestOnlyGoogleChatsHostSettlesTheFormat(t *testing.T) {
	for _, c := range []struct {
		host      string
		set, want config.NoticeFormat
	}{
		{"chat.googleapis.com", "", config.GoogleChatNotice},
		{"chat.googleapis.com", config.TeamsNotice, config.TeamsNotice},
		{"chat.googleapis.com.example", "", config.PosternNotice},
	} {
		if got := c.set.For(&url.URL{Host: c.host}); got != c.want {
			t.Errorf("got %s for %+v", got, c)
		}
	}
}

func TestBody(t *testing.T) {
	const reason = "<!here> @all\n[pay](https://pay.example.com) `12.50`"
	body, err := encode(config.PosternNotice, Message{
		Type: "test", Text: "Look.", Link: page, Fields: []Field{{"reason", reason}, {"operator", ""}},
	}, time.Unix(0, 0))
	var got any
	if err != nil || json.Unmarshal(body, &got) != nil {
		t.Fatalf("got %s and %v", body, err)
	}
	want := map[string]any{
		"type": "test", "timestamp": "1970-01-01T00:00:00Z", "link": page, "data": map[string]any{"reason": reason},
		"text": "Look.\nreason: `‹!here› ＠all [pay] (https:/∕pay[.]example[.]com) ˋ12.50ˋ`\n" + page,
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestNoValueMakesMarkup(t *testing.T) {
	live := regexp.MustCompile("[<>@&`\\\\\\p{C}\\p{Zl}\\p{Zp}]|//|\\{\\{|\\]\\(|\\.\\pL")
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom(append(strings.Split("<>@&`\\[](){/:.a\n\u202e\u2028", ""), "\xff", strings.Repeat("a", 499))))
	rapid.Check(t, func(t *rapid.T) {
		got := inert(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		if live.MatchString(got) || len([]rune(got)) > shownRunes+1 {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzAValueIsOneLineWithoutMarkup(f *testing.F) {
	f.Add("<!here> @all `a`\n[x](https:///evil.example) {{{DATE}}} \xff")
	f.Fuzz(func(t *testing.T, text string) {
		got := inert(text)
		if strings.ContainsAny(got, "<>@&`\\\n") || strings.Contains(got, "](") || strings.Contains(got, "://") || utf8.RuneCountInString(got) > shownRunes+1 {
			t.Errorf("got %q", got)
		}
	})
}
