package mysql

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// maxGreeting is more than a packet's header, a server's version and a connection's number take.
const maxGreeting = 256

// greeting is the start of what the server sent, which the driver does not keep.
type greeting []byte

func (g *greeting) add(read []byte) {
	if room := maxGreeting - len(*g); room > 0 {
		*g = append(*g, read[:min(len(read), room)]...)
	}
}

// connectionID is the number that follows the server's version, or "" if there is none.
func (g greeting) connectionID() string {
	const beforeVersion = 5 // The packet's header, and the protocol's number.
	_, rest, _ := bytes.Cut(g[min(len(g), beforeVersion):], []byte{0})
	if len(rest) < 4 {
		return ""
	}
	return strconv.FormatUint(uint64(binary.LittleEndian.Uint32(rest)), 10)
}
