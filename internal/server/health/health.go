// Package health answers the load balancers, such as Google's, that check a
// server by asking its public port for "/".
package health

import (
	"io"
	"net/http"
)

// Or answers such a check, and leaves any other request to a handler that refuses it.
func Or(refuse http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			_, _ = io.WriteString(w, "ok\n")
		} else {
			refuse(w, r)
		}
	}
}
