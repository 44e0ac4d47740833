package notify

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/value"
)

// Message is news for people.
type Message struct {
	// Type is for programs, such as "operation.unknown".
	Type string
	// Text is a sentence of the server's own. What a user wrote belongs in Fields.
	Text string
	// Link is a page of the server's own, and the only thing shown as a link.
	Link   string
	Fields []Field
}

// Field is one detail. One with no value is left out.
type Field struct{ Name, Value string }

// envelope is a message as each attempt sends it.
type envelope struct {
	id, kind string
	body     []byte
}

// idPrefix starts all that is signed here. What the audit chain signs with the
// same key starts otherwise, so neither's signature can pass for the other's.
const idPrefix = "msg_"

func seal(m Message, at time.Time) (envelope, error) {
	data := map[string]string{}
	for _, f := range m.Fields {
		if f.Value != "" {
			data[f.Name] = f.Value
		}
	}
	body, err := json.Marshal(struct {
		Type      string            `json:"type"`
		Timestamp time.Time         `json:"timestamp"`
		Text      string            `json:"text"`
		Link      string            `json:"link,omitzero"`
		Data      map[string]string `json:"data"`
	}{m.Type, at.UTC().Truncate(time.Millisecond), chatText(m), m.Link, data}, value.Lenient)
	return envelope{id: idPrefix + rand.Text(), kind: m.Type, body: body}, err
}

// sign sets the headers of Standard Webhooks, with its asymmetric scheme.
func (e envelope) sign(header http.Header, key ed25519.PrivateKey, at time.Time) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signature := ed25519.Sign(key, fmt.Appendf(nil, "%s.%s.%s", e.id, timestamp, e.body))
	header.Set("Webhook-Id", e.id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1a,"+base64.StdEncoding.EncodeToString(signature))
}
