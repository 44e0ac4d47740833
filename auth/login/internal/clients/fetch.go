package clients

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

const (
	fetchTimeout = 5 * time.Second
	maxFetches   = 32

	// An answer's Cache-Control chooses between these.
	shortestFresh = time.Minute
	usualFresh    = 5 * time.Minute
	longestFresh  = time.Hour
)

var (
	errPrivate = errors.New("the address is not public, and login.metadata_documents.allow_private does not hold it")
	// errOutage marks a failure that says nothing about what the URL holds.
	errOutage = errors.New("no answer")
)

// fetcher gets the URLs that clients name, which anyone can choose.
type fetcher struct {
	client *http.Client
	slots  chan struct{}
}

func newFetcher(opts Documents) *fetcher {
	// The check is on the address being dialled, so a name cannot resolve differently after it.
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err != nil || !mayDial(target.Addr(), opts.AllowPrivate) {
			return errPrivate
		}
		return nil
	}, Timeout: fetchTimeout}
	return &fetcher{slots: make(chan struct{}, maxFetches), client: &http.Client{
		Timeout:       fetchTimeout,
		CheckRedirect: safehttp.NoRedirects,
		Transport: &http.Transport{
			Proxy:                  nil, // A proxy would dial for us, unchecked.
			DialContext:            dialer.DialContext,
			TLSClientConfig:        &tls.Config{RootCAs: opts.RootCAs},
			TLSHandshakeTimeout:    fetchTimeout,
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 32 << 10,
		},
	}}
}

// parseFetchable parses a URL that the fetcher may be given.
func parseFetchable(address string) (*url.URL, error) {
	u, err := parseURI(address)
	if err == nil && (!strings.HasPrefix(address, "https://") || u.Hostname() == "") {
		return nil, errors.New("must be an https URL")
	}
	return u, err
}

// get returns a body, and how long it may be used.
func (f *fetcher) get(ctx context.Context, address string) (body []byte, fresh time.Duration, err error) {
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		return nil, 0, fmt.Errorf("%w: %d other fetches are under way", errOutage, maxFetches)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, 0, err
	}
	req.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"postern-login"}}
	switch reply, err := safehttp.Send(f.client, req, maxMetadataBytes); {
	case reply.Status >= 500 || reply.Status == http.StatusTooManyRequests:
		return nil, 0, fmt.Errorf("%w: the status is %d", errOutage, reply.Status)
	case reply.Status != 0 && reply.Status != http.StatusOK:
		return nil, 0, fmt.Errorf("the status is %d, not 200", reply.Status)
	case errors.Is(err, safehttp.ErrTooLarge):
		return nil, 0, err
	case err != nil:
		return nil, 0, fmt.Errorf("%w: %w", errOutage, err)
	default:
		return reply.Body, freshFor(reply.Header), nil
	}
}

func freshFor(header http.Header) time.Duration {
	fresh := usualFresh
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return shortestFresh
		case "max-age":
			if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
				fresh = time.Duration(seconds) * time.Second
			}
		}
	}
	return min(max(fresh, shortestFresh), longestFresh)
}
