package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"sync"

	"modernc.org/sqlite"
)

// The driver heeds a context only until a statement's first row, so a search
// for the second could outlast any deadline. But SQLite's interrupt stops every
// statement on a connection, and a function may use the connection that calls
// it. So the other rows are read inside a statement that has yet to yield its first.

const resumeFunction = "postern_resume"

// opener is a driver whose connections have resumeFunction.
type opener struct {
	sqlite.Driver
	// waiting holds a func() under each ticket.
	waiting sync.Map
}

// sharedOpener is shared since the driver never frees a registered function.
var sharedOpener = sync.OnceValue(func() *opener {
	o := new(opener)
	o.MustRegisterScalarFunction(resumeFunction, 1, o.resume)
	o.MustRegisterCollationUtf8(byInstant, compareInstants)
	return o
})

func (o *opener) resume(_ *sqlite.FunctionContext, ticket []driver.Value) (driver.Value, error) {
	number, _ := ticket[0].(int64)
	waiting, _ := o.waiting.LoadAndDelete(number)
	f, ok := waiting.(func())
	if !ok {
		return nil, errors.New(resumeFunction + " is for Postern's own use")
	}
	f()
	return nil, nil
}

// interruptible runs f, and stops its statement when ctx ends.
func (c *conn) interruptible(ctx context.Context, f func() error) (err error) {
	ticket := rand.Int64()
	sharedOpener().waiting.Store(ticket, func() { err = f() })
	defer sharedOpener().waiting.Delete(ticket)
	rows, outerErr := c.query(ctx, "SELECT "+resumeFunction+"(?)", []driver.NamedValue{{Ordinal: 1, Value: ticket}})
	if outerErr == nil {
		outerErr = rows.Close()
	}
	return cmp.Or(ctx.Err(), err, outerErr)
}
