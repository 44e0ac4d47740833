// Command api stands in for the helpdesk that ../postern.yaml fronts. It keeps
// its tickets in memory.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

const (
	address     = "127.0.0.1:8391"
	largestPage = 50
)

func main() {
	listen := flag.String("listen", address, "the address to serve")
	faulty := flag.Int("hang-up", 0, "take each reply to this ticket, and then hang up without an answer")
	flag.Parse()
	log.Printf("serving http://%s/api", *listen)
	log.Fatal(http.ListenAndServe(*listen, newHelpdesk(*faulty)))
}

type ticket struct {
	ID      int      `json:"id"`
	Subject string   `json:"subject"`
	Replies []string `json:"replies"`
	// references holds the sender's own name for each reply.
	references []string
}

type helpdesk struct {
	mu      sync.Mutex
	tickets []ticket
	faulty  int
}

func newHelpdesk(faulty int) http.Handler {
	h := &helpdesk{faulty: faulty}
	for i, subject := range []string{"Cannot sign in", "Invoice shows the wrong address", "Export is slow"} {
		h.tickets = append(h.tickets, ticket{ID: i + 1, Subject: subject, Replies: []string{}})
	}
	mux := http.NewServeMux()
	mux.Handle("GET /api/tickets", h.onlyFor("example-viewer", h.list))
	mux.Handle("POST /api/tickets/{id}/replies", h.onlyFor("example-agent", h.reply))
	mux.Handle("GET /api/replies/{reference}", h.onlyFor("example-agent", h.byReference))
	mux.Handle("DELETE /api/replies/{reference}", h.onlyFor("example-agent", h.byReference))
	return mux
}

func (h *helpdesk) onlyFor(token string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		serve(w, r)
	}
}

func (h *helpdesk) list(w http.ResponseWriter, r *http.Request) {
	total := len(h.tickets)
	page, size := numberUpTo(total+1, r.FormValue("page")), numberUpTo(largestPage, r.FormValue("per_page"))
	start, end := min((page-1)*size, total), min(page*size, total)
	if end < total {
		w.Header().Set("Link", fmt.Sprintf(`</api/tickets?page=%d&per_page=%d>; rel="next"`, page+1, size))
	}
	w.Header().Set("X-Total-Count", strconv.Itoa(total))
	_ = json.NewEncoder(w).Encode(h.tickets[start:end])
}

func numberUpTo(most int, text string) int {
	n, _ := strconv.Atoi(text)
	return min(max(n, 1), most)
}

func (h *helpdesk) reply(w http.ResponseWriter, r *http.Request) {
	var reply struct{ Body, Reference string }
	switch id, _ := strconv.Atoi(r.PathValue("id")); {
	case id < 1 || id > len(h.tickets):
		w.WriteHeader(http.StatusNotFound)
	case json.NewDecoder(r.Body).Decode(&reply) != nil:
		w.WriteHeader(http.StatusBadRequest)
	default:
		t := &h.tickets[id-1]
		t.Replies, t.references = append(t.Replies, reply.Body), append(t.references, reply.Reference)
		if id == h.faulty {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(t)
	}
}

// byReference answers with the ticket that has a reply. A DELETE first removes the reply.
func (h *helpdesk) byReference(w http.ResponseWriter, r *http.Request) {
	for n := range h.tickets {
		t := &h.tickets[n]
		if i := slices.Index(t.references, r.PathValue("reference")); i >= 0 {
			if r.Method == http.MethodDelete {
				t.Replies, t.references = slices.Delete(t.Replies, i, i+1), slices.Delete(t.references, i, i+1)
			}
			_ = json.NewEncoder(w).Encode(t)
			return
		}
	}
	w.WriteHeader(http.StatusNotFound)
}
