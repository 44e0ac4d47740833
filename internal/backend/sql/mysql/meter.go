package mysql

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

// meter breaks a connection on a row that is too long, which the driver
// would read whole: up to a gigabyte.
type meter struct {
	most int
	// read counts from the last request or row.
	read     atomic.Int64
	greeting greeting
}

func (m *meter) reset()        { m.read.Store(0) }
func (m *meter) tripped() bool { return m.read.Load() > int64(m.most) }

func (m *meter) dial(ctx context.Context, network, address string) (net.Conn, error) {
	opened, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return meteredConn{opened, m}, nil
}

type meteredConn struct {
	net.Conn
	meter *meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.meter.greeting.add(p[:n])
	if c.meter.read.Add(int64(n)); c.meter.tripped() {
		return 0, sql.ErrTooLarge
	}
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	if !c.meter.tripped() {
		c.meter.reset()
	}
	return c.Conn.Write(p)
}
