package backend

import (
	"context"
	"errors"

	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
)

// Probe is the client that a server would make for one credential, for a check that runs no step.
type Probe struct{ client client }

// NewProbe fails on a setting that is missing, and does not touch the network.
func NewProbe(credential *catalog.Credential, options Options) (Probe, error) {
	made, err := newClient(credential, options)
	return Probe{made}, err
}

// Check tries the backend as a server does when it starts.
func (p Probe) Check(ctx context.Context) error { return p.client.check(ctx) }

// Upstream is nil unless the credential is an MCP service's.
func (p Probe) Upstream() *upstream.Client {
	found, _ := p.client.(mcpServer)
	return found.client
}

// Close closes the client.
func (p Probe) Close() { p.client.close() }

// ReceiptKey is the column that a table of receipts must keep unique.
const ReceiptKey = "operation_id"

// ReceiptStatements returns all that is ever run on a table of receipts.
func ReceiptStatements(dialect sqltext.Dialect, table string) (insert, find *sqltext.Statement, _ error) {
	insert, insertErr := sqltext.Parse(dialect, "INSERT INTO "+table+" ("+ReceiptKey+", voided) VALUES (:id, :voided)")
	find, findErr := sqltext.Parse(dialect, "SELECT voided FROM "+table+" WHERE "+ReceiptKey+" = :id")
	return insert, find, errors.Join(insertErr, findErr)
}
