package postgres

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/pooler"
)

// formats fixes what the lexer and the decoders rely on.
var formats = []pooler.Setting{
	{Name: "standard_conforming_strings", Value: "on"},
	{Name: "DateStyle", Value: "ISO"},
	{Name: "bytea_output", Value: "hex"},
	{Name: "extra_float_digits", Value: "1"},
}

func sessionSettings(access sql.Access) []pooler.Setting {
	if access == sql.ReadWrite {
		return formats
	}
	return slices.Concat(formats, []pooler.Setting{{Name: "default_transaction_read_only", Value: "on"}})
}

// localSettings is what must follow each BEGIN, since the session does not hold it.
func (c *conn) localSettings() (statements []string) {
	if c.shared {
		for _, setting := range formats {
			statements = append(statements, setting.Local())
		}
	}
	return statements
}

// timeouts bounds a write at the server. A session of one's own keeps the settings, since making them
// costs the server about as much as a small INSERT. The bound is rounded down, so that the next write's is the same.
func (c *conn) timeouts(bound time.Duration) (statements []string) {
	millis, step := min(bound.Milliseconds(), math.MaxInt32), int64(1)
	for step*500 <= millis {
		step *= 10
	}
	// 0 would turn a timeout off.
	if c.nextBound = max(millis-millis%step, 1); c.nextBound == c.bound && !c.shared {
		return nil
	}
	scope := "SESSION"
	if c.shared {
		scope = "LOCAL"
	}
	return []string{
		fmt.Sprintf("SET %s statement_timeout = %d", scope, c.nextBound),
		// A little sooner, so that a wait for a lock is reported as one.
		fmt.Sprintf("SET %s lock_timeout = %d", scope, c.nextBound-c.nextBound/10),
		fmt.Sprintf("SET %s idle_in_transaction_session_timeout = %d", scope, c.nextBound),
	}
}

// shortenTimeout keeps a shorter timeout that the login has. One of 0 is none.
const shortenTimeout = `SELECT pg_catalog.set_config('statement_timeout', '%[1]d', true)
	WHERE pg_catalog.current_setting('statement_timeout')::interval NOT BETWEEN '1 ms' AND '%[1]d ms'`

// readOpening begins a read. Behind a pooler the server is told the deadline
// too, since a cancel request may reach another of several poolers and be lost.
func (c *conn) readOpening(ctx context.Context) []string {
	statements := append([]string{beginSnapshot}, c.localSettings()...)
	if deadline, ok := ctx.Deadline(); ok && c.shared {
		statements = append(statements, fmt.Sprintf(shortenTimeout, min(max(time.Until(deadline).Milliseconds(), 1), math.MaxInt32)))
	}
	return statements
}
