package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// probe is a health check for images that hold no other program.
func probe(url string) error {
	const shownBytes = 200
	client := http.Client{Timeout: 2 * probeTimeout, Transport: &http.Transport{}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, shownBytes))
	return fmt.Errorf("%s answered %s: %q", response.Request.URL.Redacted(), response.Status, strings.TrimSpace(string(reason)))
}
