package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/tool"
)

var (
	// ErrTooLarge marks rows that pass the limit on a backend's reply.
	ErrTooLarge = errors.New("the rows pass the limit on a backend's reply")
	// ErrRaised marks a refusal whose SQLSTATE is the choice of a function or a trigger.
	ErrRaised = errors.New("the database's own code raised an exception")
	// ErrEscaped marks a doubt that rests on evidence: the server has shown that
	// the write was not all one transaction.
	ErrEscaped = errors.New("the write escaped its transaction")

	errNoConnection = errors.New("no connection to the database")
	errClosed       = errors.New("the session is closed")
	errFinished     = errors.New("the session's transaction has already been finished")
)

// IsUnfit reports whether err refuses rows for their size, or for lack of memory just now.
func IsUnfit(err error) bool {
	_, unheld := errors.AsType[*tool.Error](err)
	return unheld || errors.Is(err, ErrTooLarge)
}

// ConfigError is a DSN that cannot work, however often it is tried. It quotes
// no secret.
type ConfigError struct{ Message string }

func (e *ConfigError) Error() string { return e.Message }

// Unwrap gives backend.ErrUnfit.
func (*ConfigError) Unwrap() error { return backend.ErrUnfit }

// Refusal is the database's refusal of a statement.
type Refusal struct {
	// SQLState is the standard code. Other databases' codes are mapped to PostgreSQL's.
	SQLState string
	// Constraint is the best name that the database gives for a violated one.
	Constraint string
	// Message is the database's own text, which may quote values.
	Message string
	// InParameter is set if it arose in reading a parameter, and so not from anything stored.
	InParameter bool
}

// Error leaves out the message of a data exception, since it quotes the value,
// and that may be a sensitive argument.
func (r *Refusal) Error() string {
	if r.In("22") {
		return fmt.Sprintf("data exception (SQLSTATE %s)", r.SQLState)
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", r.Message, r.SQLState)
}

// In reports whether the refusal has one of the codes or classes.
func (r *Refusal) In(states ...string) bool {
	for _, state := range states {
		if strings.HasPrefix(r.SQLState, state) {
			return true
		}
	}
	return false
}

// explain words an error for a model, and keeps it as the cause.
func explain(ctx context.Context, err error) error {
	return advice(ctx, err).Because(err)
}

func advice(ctx context.Context, err error) *tool.Error {
	refusal, refused := errors.AsType[*Refusal](err)
	unheld, isUnheld := errors.AsType[*tool.Error](err)
	switch {
	case isUnheld:
		return unheld
	case errors.Is(err, ErrTooLarge):
		return tooLarge()
	case errors.Is(err, backend.ErrUnfit):
		notSetUp := tool.Errorf(tool.Unavailable, "This tool's database is not set up correctly on the server. Tell the user, and give them the reference.")
		notSetUp.Retry = tool.NoRetry
		return notSetUp
	case refused && !errors.Is(err, errNoConnection):
		return refusal.advice(errors.Is(err, ErrRaised), errors.Is(err, errArgument))
	case ctx.Err() != nil:
		return timedOut()
	case errors.Is(err, errNoConnection):
		return unavailable()
	default:
		return internal()
	}
}

func (r *Refusal) advice(raised, ofArgument bool) *tool.Error {
	switch {
	case ofArgument:
		return tool.Errorf(tool.InvalidArguments, "%s Check each argument against its description, and call again.", r.dataFault())
	case r.In("23", "44"):
		return tool.Errorf(tool.Rejected, "%s The same call would be refused again: check the values with the user.", r.brokenRule())
	case r.In("40", "55P03"):
		return tool.Errorf(tool.Busy, "Other work was using the same data. Wait a moment, then make the same call again.")
	case raised || r.In("P0"):
		return tool.Errorf(tool.Rejected, "A rule in the database refused this. The same call would be refused again: tell the user.")
	case r.In("22"):
		return tool.Errorf(tool.Internal, "The database could not work with a value, which may be a stored one: nothing shows that an argument is at fault. Tell the user, and give them the reference.")
	case r.In("57014"):
		return timedOut()
	case r.In("54000"):
		return tooLarge()
	case r.In("08", "53", "57", "58"):
		return unavailable()
	default:
		return internal()
	}
}

func (r *Refusal) dataFault() string {
	switch r.SQLState {
	case "22001":
		return "A text is too long for the database."
	case "22003":
		return "A number is out of range for the database."
	case "22007", "22008", "22009":
		return "A date or time is not valid: write it as 2025-01-31 or 2025-01-31T09:30:00Z."
	case "22012":
		return "The values led to a division by zero."
	default:
		return "A value does not have the form that the database needs, as with a malformed id or an unknown choice."
	}
}

func (r *Refusal) brokenRule() string {
	switch r.SQLState {
	case "23505":
		return "A record with these values already exists."
	case "23503", "23001":
		return "This refers to a record that does not exist, or removes one that others refer to."
	case "23502":
		return "A value that the database requires is missing."
	default:
		return "The values break one of the database's rules."
	}
}

func tooLarge() *tool.Error {
	return tool.Errorf(tool.TooLarge, "The data is too large to read. Narrow the arguments, so that they match less.")
}

func timedOut() *tool.Error {
	return tool.Errorf(tool.Timeout, "The database did not answer in time. Try again, or narrow the arguments.")
}

func unavailable() *tool.Error {
	return tool.Errorf(tool.Unavailable, "The database is not available just now. Wait a moment, then make the same call again.")
}

func internal() *tool.Error {
	return tool.Errorf(tool.Internal, "The tool's query failed on the server's side. Tell the user, and give them the reference.")
}
