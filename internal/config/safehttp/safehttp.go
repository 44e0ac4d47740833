// Package safehttp says which URLs a secret may travel to, and sends requests that
// go nowhere else and whose replies are bounded.
package safehttp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// NoRedirects is the CheckRedirect of a client whose requests must go only where they are sent.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// ErrTooLarge is wrapped by the error for a reply that passes its limit.
var ErrTooLarge = errors.New("the reply is larger than its limit")

// Reply is a response, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send reads at most limit bytes of the reply. If only reading fails, the error comes with the status.
func Send(client *http.Client, request *http.Request, limit int) (Reply, error) {
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	switch {
	case err != nil:
		return reply, err
	case len(body) > limit:
		return reply, fmt.Errorf("%w of %d bytes", ErrTooLarge, limit)
	}
	reply.Body = body
	return reply, nil
}
