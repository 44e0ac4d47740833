package secret

import (
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/value"
)

type quoting struct {
	error
	values []value.Value
}

func (q quoting) Unwrap() error { return q.error }

// Quoting notes on an error the sensitive values that its text may hold, for whoever logs or records it.
func Quoting(err error, values []value.Value) error {
	if err == nil || len(values) == 0 {
		return err
	}
	return &quoting{err, slices.Concat(values, Quoted(err))}
}

// Quoted returns all that Quoting has noted.
func Quoted(err error) []value.Value {
	if q, ok := errors.AsType[*quoting](err); ok {
		return q.values
	}
	return nil
}
