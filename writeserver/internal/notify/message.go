package notify

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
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

// idOf is the same on every replica, and differs between chains. Its prefix starts all that is
// signed here. What the chain signs with the same key starts otherwise, so neither's signature can pass for the other's.
func idOf(record chain.Record) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", record.Seq, record.Time.UnixMicro(), record.Prev))
	return fmt.Sprintf("msg_%x", sum[:16])
}

// sign sets the headers of Standard Webhooks, with its asymmetric scheme.
func sign(header http.Header, key ed25519.PrivateKey, id string, at time.Time, body []byte) {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	signature := ed25519.Sign(key, fmt.Appendf(nil, "%s.%s.%s", id, timestamp, body))
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1a,"+base64.StdEncoding.EncodeToString(signature))
}
