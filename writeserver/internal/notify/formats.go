package notify

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
)

type object = map[string]any

// encode gives the same bytes each time, so that a repeat is exact.
func encode(format config.NoticeFormat, m Message, at time.Time) ([]byte, error) {
	var body any
	switch format {
	case config.SlackNotice:
		// Slack would otherwise fetch the link, and show the provider's sign-in page under it.
		body = object{"text": chatText(m), "unfurl_links": false, "unfurl_media": false}
	case config.GoogleChatNotice:
		// It refuses any member that it does not know.
		body = object{"text": chatText(m)}
	case config.TeamsNotice:
		body = object{"type": "message", "attachments": []object{
			{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": adaptiveCard(m)},
		}}
	default:
		body = forPrograms(m, at)
	}
	return json.Marshal(body, value.Lenient, json.Deterministic(true))
}

type programNotice struct {
	Type      string            `json:"type"`
	Timestamp time.Time         `json:"timestamp"`
	Text      string            `json:"text"`
	Link      string            `json:"link,omitzero"`
	Data      map[string]string `json:"data"`
}

func forPrograms(m Message, at time.Time) programNotice {
	data := map[string]string{}
	for _, f := range m.Fields {
		if f.Value != "" {
			data[f.Name] = f.Value
		}
	}
	return programNotice{m.Type, at.UTC().Truncate(time.Millisecond), chatText(m), m.Link, data}
}

// adaptiveCard puts each value in a TextRun. A TextBlock or a FactSet would read it as Markdown.
func adaptiveCard(m Message) object {
	body := []object{{"type": "TextBlock", "text": m.Text, "weight": "Bolder", "wrap": true}}
	for _, f := range shown(m.Fields) {
		body = append(body, object{"type": "RichTextBlock", "spacing": "Small", "inlines": []object{
			{"type": "TextRun", "text": f.Name + ": ", "isSubtle": true},
			{"type": "TextRun", "text": f.Value},
		}})
	}
	card := object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body}
	if m.Link != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": "Open", "url": m.Link}}
	}
	return card
}
