package mysql

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"
)

func FuzzGreeting(f *testing.F) {
	f.Add("10.11.6-MariaDB", uint32(7), uint8(3))
	f.Add("", uint32(1<<31), uint8(0))
	f.Fuzz(func(t *testing.T, version string, id uint32, cut uint8) {
		sent := binary.LittleEndian.AppendUint32([]byte("\x50\x00\x00\x00\x0a"+version+"\x00"), id)
		var g greeting
		at := min(int(cut), len(sent)-1)
		g.add(sent[:at])
		plain := !strings.Contains(version, "\x00")
		if got := g.connectionID(); got != "" && plain {
			t.Errorf("got %s from a part of the greeting", got)
		}
		g.add(sent[at:])
		if got := g.connectionID(); plain && len(sent) <= maxGreeting && got != strconv.FormatUint(uint64(id), 10) {
			t.Errorf("got %q, want %d", got, id)
		}
	})
}
