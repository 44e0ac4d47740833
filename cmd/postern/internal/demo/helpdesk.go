package demo

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/server"
)

// helpdesk stands in for a vendor's HTTP API, with a token of its own.
type helpdesk struct {
	server *http.Server
	token  string
	// answered counts the requests that came with the token.
	answered atomic.Int64
}

// organization has more than a model needs, as an API's records do.
type organization struct {
	ID          int    `json:"id"`
	Name        string `json:"display_name"`
	Plan        string `json:"plan"`
	OpenTickets int    `json:"open_ticket_count"`
	StaffNote   string `json:"staff_note"`
}

func organizations() []organization {
	return []organization{
		{501, "Amber Kiln Pottery", "basic", 1, "Prefers email."},
		{502, "Blue Heron Freight", "priority", 2, "Runs a night shift."},
		{503, "Copper Kettle Cafés", "basic", 1, "Three sites."},
		{504, "Driftwood Print Shop", "priority", 3, "Renewal at risk."},
		{505, "Eastgate Cycles", "basic", 0, "Closed on Mondays."},
		{506, "Foxglove Gardens", "basic", 1, "Busy in spring."},
		{507, "Granite Peak Tools", "priority", 2, "Wants purchase orders."},
		{508, "Harbour Light Books", "basic", 0, "Prefers a call."},
	}
}

// openHelpdesk listens on a free loopback port, and writes its address and its
// token into the folder, where the catalog looks for them.
func openHelpdesk(folder string) (*helpdesk, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h := &helpdesk{token: rand.Text()}
	for name, text := range map[string]string{"helpdesk-url": "http://" + listener.Addr().String() + "/api", "helpdesk-token": h.token} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text+"\n"), 0o600); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	router := http.NewServeMux()
	router.HandleFunc("GET /api/organizations", h.search)
	h.server = server.HTTP(router)
	go func() { _ = h.server.Serve(listener) }() // If it fails, its tool says unavailable.
	return h, nil
}

func (h *helpdesk) search(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+h.token)) != 1 {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	h.answered.Add(1)
	found := []organization{}
	for _, o := range organizations() {
		if strings.Contains(strings.ToLower(o.Name), strings.ToLower(r.URL.Query().Get("q"))) {
			found = append(found, o)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, map[string][]organization{"organizations": found}) // It fails only if the client has gone.
}

func (h *helpdesk) close() { _ = h.server.Close() }
