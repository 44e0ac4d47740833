package demo

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/server"
)

// helpdesk stands in for a vendor's HTTP API, with one token to search and another to open tickets.
type helpdesk struct {
	server *http.Server
	// answered counts the searches that came with their token.
	answered atomic.Int64

	mu sync.Mutex
	// tickets are those opened since it started.
	tickets []ticket
}

type ticket struct {
	Organization string `json:"organization"`
	Subject      string `json:"subject"`
}

// mostOpenTickets is for each organization.
const mostOpenTickets = 3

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
// tokens into the folder, where the catalog looks for them.
func openHelpdesk(folder string) (*helpdesk, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h, viewer, agent := &helpdesk{}, rand.Text(), rand.Text()
	for name, text := range map[string]string{"helpdesk-url": "http://" + listener.Addr().String() + "/api", "helpdesk-token": viewer, "helpdesk-agent-token": agent} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text+"\n"), 0o600); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	router := http.NewServeMux()
	router.HandleFunc("GET /api/organizations", withToken(viewer, h.search))
	router.HandleFunc("POST /api/tickets", withToken(agent, h.open))
	h.server = server.HTTP(router)
	go func() { _ = h.server.Serve(listener) }() // If it fails, its tools say unavailable.
	return h, nil
}

func withToken(token string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		serve(w, r)
	}
}

// current counts the new tickets in. The caller holds mu.
func (h *helpdesk) current() []organization {
	all := organizations()
	for i := range all {
		for _, t := range h.tickets {
			if t.Organization == all[i].Name {
				all[i].OpenTickets++
			}
		}
	}
	return all
}

func (h *helpdesk) open(w http.ResponseWriter, r *http.Request) {
	var t ticket
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, 4<<10), &t)
	h.mu.Lock()
	defer h.mu.Unlock()
	all := h.current()
	switch at := slices.IndexFunc(all, func(o organization) bool { return o.Name == t.Organization }); {
	case err != nil || at < 0:
		http.Error(w, "no such organization", http.StatusUnprocessableEntity)
	case all[at].OpenTickets >= mostOpenTickets:
		http.Error(w, "too many open tickets", http.StatusConflict)
	default:
		h.tickets = append(h.tickets, t)
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, map[string]int{"number": 9000 + len(h.tickets)}) // It fails only if the client has gone.
	}
}

// ticketsAbout counts the new tickets whose subject names an invoice.
func (h *helpdesk) ticketsAbout(invoice string) (count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.tickets {
		if strings.HasPrefix(t.Subject, invoice+":") {
			count++
		}
	}
	return count
}

func (h *helpdesk) search(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered.Add(1)
	found := []organization{}
	for _, o := range h.current() {
		if strings.Contains(strings.ToLower(o.Name), strings.ToLower(r.URL.Query().Get("q"))) {
			found = append(found, o)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, map[string][]organization{"organizations": found}) // It fails only if the client has gone.
}

func (h *helpdesk) close() { _ = h.server.Close() }
