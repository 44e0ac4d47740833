package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/cmd/postern/internal/terminal"
	"github.com/postern-mcp/postern/internal/backend/drivers"
	sqldb "github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlwrite"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config/setting"
)

// receiptSkew is how far a receipt's age may be off. MySQL keeps local time, which summer time moves.
const receiptSkew = 2 * time.Hour

// receiptsReport is about one table of receipts.
type receiptsReport struct {
	// Login is a credential, or the variable that stood in for those of its service.
	Login   string `json:"login"`
	Table   string `json:"table"`
	Removed int    `json:"removed"`
	// Void counts those that are old enough, and stay.
	Void  int    `json:"void,omitzero"`
	Error string `json:"error,omitzero"`
}

// sweep removes the receipts of the operations that a prune has made the chain forget.
type sweep struct {
	chain *chain.Chain
	// cut is the last record that goes, and since the time of the first that stays.
	cut    int64
	since  time.Time
	dryRun bool
}

func receiptsVariable(s *catalog.Service) string {
	return "POSTERN_PRUNE_RECEIPTS_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

// receiptCredentials returns the credentials under which a write leaves a receipt.
func receiptCredentials(c *catalog.Catalog) (credentials []*catalog.Credential) {
	for tools := c.WriteTools(); len(tools) > 0; tools = tools[1:] {
		t := tools[0]
		if tools = append(tools, t.Stages...); t.Stage != nil && t.Stage.Undo != nil {
			tools = append(tools, t.Stage.Undo)
		}
		if t.Effect.Receipt() != "" && !slices.Contains(credentials, t.Effect.Credential) {
			credentials = append(credentials, t.Effect.Credential)
		}
	}
	return credentials
}

func (s sweep) all(ctx context.Context, c *catalog.Catalog) (reports []receiptsReport) {
	for _, credential := range receiptCredentials(c) {
		login, variable := credential.Login.(*sqlspec.Login), receiptsVariable(credential.Service)
		r, dsn := receiptsReport{Login: credential.String(), Table: credential.Service.Receipts}, login.DSN
		if os.Getenv(variable) != "" {
			r.Login, dsn = variable, setting.Env(variable, setting.Origin{Place: "postern audit prune"})
		}
		if slices.ContainsFunc(reports, func(done receiptsReport) bool { return done.Login == r.Login && done.Table == r.Table }) {
			continue
		}
		options := sqldb.Options{Dialect: login.Dialect, Dial: drivers.Databases[credential.Service.Type], DSN: dsn.Resolve, Access: sqldb.ReadWrite, Connections: 1}
		if login.Dialect == sqltext.SQLite {
			options.DSN = dsn.ResolvePath
		}
		db := sqldb.Open(options)
		if err := s.table(ctx, db, &r, variable); err != nil {
			r.Error = err.Error()
		}
		db.Close()
		reports = append(reports, r)
	}
	return reports
}

// table reads all the receipts before it deletes any, to find out whether another chain uses the table too.
// An old receipt may be that chain's only evidence that an unknown write committed.
func (s sweep) table(ctx context.Context, db *sqldb.DB, r *receiptsReport, variable string) error {
	unable := func(err error) error {
		if refusal, ok := errors.AsType[*sqldb.Refusal](err); ok {
			err = errors.New(refusal.Message)
		}
		return fmt.Errorf("%w; set %s to a login that may SELECT from and DELETE from the table", err, variable)
	}
	for _, removing := range []bool{false, true} {
		for page, err := range sqlwrite.Receipts(ctx, db, r.Table) {
			if err != nil {
				return unable(err)
			}
			ids, void, err := s.removable(ctx, page)
			if err != nil {
				return err
			}
			if !removing {
				continue
			}
			if len(ids) > 0 && !s.dryRun {
				if err := sqlwrite.DeleteReceipts(ctx, db, r.Table, ids); err != nil {
					return unable(err)
				}
			}
			r.Removed, r.Void = r.Removed+len(ids), r.Void+void
		}
	}
	return nil
}

// removable picks the receipts whose operations the chain no longer has. Those are over, since an open operation is
// never pruned. A void receipt always stays: it blocks a write that a frozen replica may still send, however late.
func (s sweep) removable(ctx context.Context, page []sqlwrite.Receipt) (ids []string, void int, _ error) {
	operations := make([]string, len(page))
	for i, receipt := range page {
		operations[i] = receipt.Operation()
	}
	remaining, err := s.chain.OperationsAfter(ctx, s.cut, operations)
	if err != nil {
		return nil, 0, err
	}
	for _, receipt := range page {
		switch younger := time.Since(s.since) - receipt.Age; {
		case slices.Contains(remaining, receipt.Operation()):
		case younger > receiptSkew:
			return nil, 0, fmt.Errorf("the receipt %.80q is of no operation in this chain, so the table may serve another chain too: "+
				"give each chain a table of its own, and delete that row", receipt.ID)
		case receipt.Void:
			void++
		default:
			ids = append(ids, receipt.ID)
		}
	}
	return ids, void, nil
}

func (r receiptsReport) print(p terminal.Printer, dryRun bool) {
	verb := p.Green("Removed")
	if dryRun {
		verb = "Would remove"
	}
	if r.Removed > 0 || r.Error == "" {
		p.Line("%s %s from %s, under %s.", verb, terminal.Count(r.Removed, "receipt"), r.Table, r.Login)
	}
	if r.Void > 0 {
		p.Line("It keeps %s, against a write that a frozen replica may yet send.", terminal.Count(r.Void, "void receipt"))
	}
	if r.Error != "" {
		p.Line("%s old receipts stay in %s, under %s: %s.", p.Yellow("Stopped:"), r.Table, r.Login, terminal.Plain(r.Error))
	}
}
