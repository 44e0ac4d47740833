package limits_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

const (
	replyLimit = 16 * mebibyte
	// replyRoom leaves space for a protocol's envelope.
	replyRoom = replyLimit - 256
	// farOver is more than the server could hold.
	farOver = 600 * mebibyte
)

// shapes make a JSON text of a given size.
var shapes = map[string]func(size int) string{
	"records": func(size int) string {
		return fill(size, "[]", same(`{"id":1234567,"customer":"Sample Bakery and Sons","created":"2030-01-31T09:30:00Z"}`))
	},
	"tiny": func(size int) string { return fill(size, "[]", same("0")) },
	"keys": func(size int) string { return fill(size, "{}", key) },
}

var made sync.Map

// writeReply writes a shape, or else one long string, which it never holds.
func writeReply(w io.Writer, shape string, size int) {
	if build := shapes[shape]; build != nil {
		text, _ := made.LoadOrStore(fmt.Sprint(shape, size), sync.OnceValue(func() string { return build(size) }))
		_, _ = io.WriteString(w, text.(func() string)())
		return
	}
	_, _ = io.Copy(w, io.MultiReader(strings.NewReader(`"`), io.LimitReader(spaces{}, int64(size-2)), strings.NewReader(`"`)))
}

const replyService = `
services:
  big:
    description: A backend that answers at length.
    %s
    read:
      get:
        does: Get a reply.
        use_when: Asked to.
        credential: reader
        timeout: 80s
        args: {shape: {type: string, description: Its shape.}, size: {type: integer, description: Its size.}}
        returns: {kind: one}
        %s
`

func serveReplies(t *testing.T, db *harness.Database, service, step string) *harness.Server {
	services := fmt.Sprintf(replyService, strings.ReplaceAll(service, "; ", "\n    "), step)
	// Only the read server runs, so the stores are never reached.
	return capped(t, harness.Deploy(t, harness.Options{Services: services, Database: db, RedisURL: "unused", AuditStore: "unused"}).Read)
}

func get(c harness.Client, shape string, size int) harness.Reply {
	return c.Call("big_get", harness.JSONf(`{"shape":%q,"size":%d}`, shape, size))
}

// tryReplies tries a backend's limit with one long text.
func tryReplies(t *testing.T, s *harness.Server, far int) {
	client := s.As(t, clerk)
	want(t, get(client, "text", far), "too_large")
	if peak := s.Memory(t, "VmHWM"); peak > 10*replyLimit {
		t.Errorf("refusing %d bytes took the server to %.0f", far, peak)
	}
	want(t, get(client, "text", replyLimit+1), "too_large")
	wantLinear(t, s, replyRoom, func(size int) { want(t, get(client, "text", size), "ok") })
}

func tryCrowd(t *testing.T, s *harness.Server) {
	wantCrowdServed(t, s, "ok", func(c harness.Client) harness.Reply { return get(c, "text", replyRoom) })
}

func tryShapes(t *testing.T, s *harness.Server) {
	client := s.As(t, clerk)
	for shape, size := range map[string]int{"records": replyRoom, "tiny": 6 * mebibyte, "keys": 10 * mebibyte} {
		wantLinear(t, s, size, func(size int) { want(t, get(client, shape, size), "ok") })
	}
	want(t, get(client, "tiny", replyRoom), "too_large", "too many values")
}

// serveAPI starts a server with that many tools beside the one that calls the API.
func serveAPI(t *testing.T, others int) *harness.Server {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shape, digits := path.Split(r.URL.Path)
		size, _ := strconv.Atoi(digits)
		writeReply(w, strings.Trim(shape, "/"), size)
	}))
	t.Cleanup(api.Close)
	step := `http: {method: GET, path: "/${args.shape}/${args.size}"}`
	if others > 0 {
		step += strings.TrimPrefix(catalogOf(others), "services:")
	}
	return serveReplies(t, nil, "type: http; credentials: {reader: {none: true}}; url: "+api.URL, step)
}

func TestRepliesOfAnAPI(t *testing.T) {
	t.Parallel()
	s := serveAPI(t, 0)
	tryReplies(t, s, farOver)
	tryCrowd(t, s)
	tryShapes(t, s)
}

// The more a server holds, the more garbage the collector lets gather.
func TestRepliesAmong2000Tools(t *testing.T) {
	t.Parallel()
	s := serveAPI(t, 1999)
	tryCrowd(t, s)
	tryShapes(t, s)
}

const upstreamStep = `mcp: {tool: look, args: "${args}"}`

func answerCall(w io.Writer, r upstreamtest.Request) {
	var asked struct {
		Shape string
		Size  int
	}
	_ = json.Unmarshal(r.Params.Arguments, &asked)
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[],"structuredContent":{"data":`, r.ID)
	writeReply(w, asked.Shape, asked.Size)
	fmt.Fprintln(w, "}}}")
}

func TestRepliesOfAnUpstream(t *testing.T) {
	t.Parallel()
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	upstream.On("tools/call", func(w http.ResponseWriter, r upstreamtest.Request) { answerCall(w, r) })
	s := serveReplies(t, nil, "type: mcp; credentials: {reader: {none: true}}; url: "+upstream.URL, upstreamStep)
	tryReplies(t, s, farOver)
	tryCrowd(t, s)
	tryShapes(t, s)
}

// TestRepliesOfAChild is also the child, which the server starts with the variable CHILD.
func TestRepliesOfAChild(t *testing.T) {
	for lines := bufio.NewScanner(os.Stdin); os.Getenv("CHILD") != ""; {
		var r upstreamtest.Request
		switch {
		case !lines.Scan() || json.Unmarshal(lines.Bytes(), &r) != nil:
			return
		case r.Method == "tools/call":
			answerCall(os.Stdout, r)
		case r.Method == "tools/list":
			fmt.Println(r.Result(strings.ReplaceAll(upstreamtest.Tools, "\n", "")))
		case r.Method == "server/discover":
			fmt.Println(r.Result(`{"supportedVersions":["2026-07-28"]}`))
		}
	}
	t.Parallel()
	self, err := os.Executable()
	harness.Must(t, err)
	service := fmt.Sprintf(`type: mcp; credentials: {reader: {env: {CHILD: "1"}}}; command: [%q, "-test.run=^%s$"]`, self, t.Name())
	client := serveReplies(t, nil, service, upstreamStep).As(t, clerk)
	want(t, get(client, "text", farOver), "too_large")
	want(t, get(client, "text", replyLimit+1), "too_large")
	want(t, get(client, "text", replyRoom), "ok")
	want(t, get(client, "tiny", replyRoom), "too_large", "too many values")
}

func TestRepliesOfAFolder(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for shape, sizes := range map[string][]int{"text": {replyRoom / 8, replyRoom, replyLimit + 1, farOver}, "tiny": {replyRoom}} {
		for _, size := range sizes {
			file, err := os.Create(filepath.Join(root, fmt.Sprint(shape, size)))
			harness.Must(t, err)
			writeReply(file, shape, min(size, replyLimit+1))
			harness.Must(t, file.Truncate(int64(size)))
			harness.Must(t, file.Close())
		}
	}
	s := serveReplies(t, nil, fmt.Sprintf("type: files; credentials: {reader: {root: %q}}", root), `file: "${args.shape}${args.size}"`)
	tryReplies(t, s, farOver)
	tryCrowd(t, s)
	want(t, get(s.As(t, clerk), "tiny", replyRoom), "too_large", "too many values")
}

const databaseService = `type: "{{.Dialect}}"; credentials: {reader: {dsn: {env: READER_DSN}}}`

func TestALongRow(t *testing.T) {
	// MariaDB makes no value over 16 MiB, so each row has eight.
	const far = 8 * 15 * mebibyte
	harness.EachDatabase(t, func(t *testing.T, dialect harness.Dialect) {
		cells := ":shape AS s, " + map[harness.Dialect]string{
			harness.PostgreSQL: "repeat('x', CAST(:size AS integer)) AS a",
			harness.SQLite:     "hex(zeroblob(:size / 2)) AS a",
			harness.MySQL:      strings.Repeat("repeat('x', :size DIV 8) AS a, ", 7) + "repeat('x', :size DIV 8) AS a",
		}[dialect]
		db := harness.NewDatabase(t, dialect, "CREATE TABLE unused (id integer)")
		s := serveReplies(t, db, databaseService, fmt.Sprintf("sql: %q", "SELECT "+cells))
		tryReplies(t, s, far)
		tryCrowd(t, s)
	})
}

func TestManyWideRows(t *testing.T) {
	t.Parallel()
	var columns []string
	for i := range 500 {
		columns = append(columns, fmt.Sprint("0 AS c", i))
	}
	// The second step needs every row.
	steps := fmt.Sprintf(`steps: [{id: all, sql: %q}, {fail_if: "size(steps.all.rows) == 0", message: None.}]`,
		"SELECT :shape AS s, "+strings.Join(columns, ", ")+" FROM generate_series(1, CAST(:size AS integer))")
	s := serveReplies(t, harness.NewDatabase(t, harness.PostgreSQL, ""), databaseService, steps)
	client := s.As(t, clerk)
	wantLinear(t, s, 2400, func(rows int) { want(t, get(client, "", rows), "ok") })
	want(t, get(client, "", 100_000), "too_large")
	wantCrowdServed(t, s, "ok", func(c harness.Client) harness.Reply { return get(c, "", 1000) })
}
