package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/testing/fault"
	"github.com/postern-mcp/postern/internal/wait"
)

const (
	attemptTimeout = 10 * time.Second
	// chatSpacing keeps to one message a second, which is all that Slack and Google Chat promise to take.
	chatSpacing = time.Second
)

// refusal is a reply other than 2xx. Its body may quote the URL, and is not read.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string { return fmt.Sprintf("the webhook answered HTTP %d", r.status) }

func (r refusal) isThrottling() bool { return r.status == http.StatusTooManyRequests }

func (r refusal) isFinal() bool {
	return r.status != 0 && r.status < http.StatusInternalServerError && r.status != http.StatusRequestTimeout && !r.isThrottling()
}

// post makes one attempt.
func (s *Sender) post(ctx context.Context, record chain.Record) error {
	s.awaitTurn(ctx)
	target, err := s.options.URL()
	if err != nil {
		return err
	}
	message, err := s.options.Message(ctx, record)
	if err != nil {
		return err
	}
	format := s.options.Format.For(target)
	body, err := encode(format, message, record.Time)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err, target)
	}
	request.Header.Set("Content-Type", "application/json")
	sign(request.Header, s.options.SigningKey, idOf(record), time.Now(), body)
	fault.At("notice-due")
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err, target)
	}
	_ = response.Body.Close()
	fault.At("notice-posted")
	if format != config.PosternNotice {
		s.nextPost = time.Now().Add(chatSpacing)
	}
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return refusal{status: response.StatusCode, retryAfter: time.Duration(seconds) * time.Second}
}

// awaitTurn waits until the receiver's rate allows another post.
func (s *Sender) awaitTurn(ctx context.Context) { wait.For(ctx, time.Until(s.nextPost)) }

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
