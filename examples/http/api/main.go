// Command api stands in for the helpdesk that ../postern.yaml fronts. It keeps
// its tickets in memory.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"sync"
)

const (
	address     = "127.0.0.1:8391"
	largestPage = 50
)

func main() {
	log.Printf("serving http://%s/api", address)
	log.Fatal(http.ListenAndServe(address, newHelpdesk()))
}

type ticket struct {
	ID      int      `json:"id"`
	Subject string   `json:"subject"`
	Replies []string `json:"replies"`
}

type helpdesk struct {
	mu      sync.Mutex
	tickets []ticket
}

func newHelpdesk() http.Handler {
	h := &helpdesk{}
	for i, subject := range []string{"Cannot sign in", "Invoice shows the wrong address", "Export is slow"} {
		h.tickets = append(h.tickets, ticket{ID: i + 1, Subject: subject, Replies: []string{}})
	}
	mux := http.NewServeMux()
	mux.Handle("GET /api/tickets", h.onlyFor("example-viewer", h.list))
	mux.Handle("POST /api/tickets/{id}/replies", h.onlyFor("example-agent", h.reply))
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
	var reply struct{ Body string }
	switch id, _ := strconv.Atoi(r.PathValue("id")); {
	case id < 1 || id > len(h.tickets):
		w.WriteHeader(http.StatusNotFound)
	case json.NewDecoder(r.Body).Decode(&reply) != nil:
		w.WriteHeader(http.StatusBadRequest)
	default:
		t := &h.tickets[id-1]
		t.Replies = append(t.Replies, reply.Body)
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(t)
	}
}
