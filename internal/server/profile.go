//go:build profile

package server

import (
	"log"
	"net/http"
	_ "net/http/pprof" // It registers its handlers with the default mux, which no server uses.
	"os"
)

// The benchmark builds with this tag to profile a server. No release has it.
func init() {
	if addr := os.Getenv("POSTERN_PROFILE"); addr != "" {
		go func() { log.Fatal(http.ListenAndServe(addr, nil)) }()
	}
}
