package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	attemptTimeout = 10 * time.Second
	maxAttempts    = 10
	firstPause     = time.Second
	longestPause   = 2 * time.Minute
)

// refusal is a reply other than 2xx. Its body may quote the URL, and is not read.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string { return fmt.Sprintf("the webhook answered HTTP %d", r.status) }

func (r refusal) isFinal() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusRequestTimeout && r.status != http.StatusTooManyRequests
}

func (s *Sender) deliver(ctx context.Context, e envelope) error {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		err := s.post(ctx, e)
		refused, answered := errors.AsType[refusal](err)
		if err == nil || attempt == maxAttempts || (answered && refused.isFinal()) {
			return err
		}
		if attempt == 1 && ctx.Err() == nil {
			s.options.Logger.Warn("a notice will be sent again", "type", e.kind, "webhook_id", e.id, "error", err)
		}
		backoff := firstPause << (attempt - 1)
		select {
		case <-time.After(min(max(backoff+rand.N(backoff/4), refused.retryAfter), longestPause)):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (s *Sender) post(ctx context.Context, e envelope) error {
	target, err := s.options.URL()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(e.body))
	if err != nil {
		return withoutURL(err, target)
	}
	request.Header.Set("Content-Type", "application/json")
	e.sign(request.Header, s.options.SigningKey, time.Now())
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err, target)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return refusal{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

// withoutURL hides the host too, since some receivers put their token there.
func withoutURL(err error, target *url.URL) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	text := err.Error()
	for _, part := range []string{target.RawQuery, strings.Trim(target.EscapedPath(), "/"), target.Hostname()} {
		if part != "" {
			text = strings.ReplaceAll(text, part, "…")
		}
	}
	return errors.New(text)
}
