package imports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/postern-mcp/postern/e2e/harness"
)

// route is one operation as kin-openapi reads it. The importer shares no code with that library.
type route struct {
	*routers.Route
	pattern *regexp.Regexp
	names   []string
	// literal is how much of the path is fixed. Of two routes that match, the more fixed one wins.
	literal int
}

func (r *route) String() string { return r.Method + " " + r.Path }

var pathVariable = regexp.MustCompile(`\{([^}]*)\}`)

func routesOf(t *testing.T, file string) []*route {
	t.Helper()
	content, err := os.ReadFile(file)
	harness.Must(t, err)
	var spec *openapi3.T
	if harness.JSON(content).Get("swagger") != "" {
		var old openapi2.T
		harness.Must(t, json.Unmarshal(content, &old))
		spec, err = openapi2conv.ToV3(&old)
	} else {
		spec, err = openapi3.NewLoader().LoadFromData(content)
	}
	harness.Must(t, err)

	var routes []*route
	for path, item := range spec.Paths.Map() {
		var names []string
		for _, match := range pathVariable.FindAllStringSubmatch(path, -1) {
			names = append(names, match[1])
		}
		fixed := pathVariable.Split(path, -1)
		literal := len(strings.Join(fixed, ""))
		for i := range fixed {
			fixed[i] = regexp.QuoteMeta(fixed[i])
		}
		pattern := regexp.MustCompile("^" + strings.Join(fixed, "([^/]+)") + "$")
		for method, operation := range item.Operations() {
			routes = append(routes, &route{&routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: operation}, pattern, names, literal})
		}
	}
	return routes
}

// body returns the media type that a tool should send, unless that is a file or a text.
func (r *route) body() *openapi3.MediaType {
	if r.Operation.RequestBody == nil {
		return nil
	}
	content := r.Operation.RequestBody.Value.Content
	for _, name := range slices.Sorted(maps.Keys(content)) {
		// A Swagger operation that names no type of its own becomes */*.
		if strings.HasSuffix(name, "json") || name == "*/*" || name == "application/x-www-form-urlencoded" {
			return content[name]
		}
	}
	return nil
}

// recorded is a request, and the verdict on it.
type recorded struct {
	*http.Request
	route   *route
	body    string
	invalid error
}

// recorder is an API on loopback that holds each request against a document.
type recorder struct {
	url    string
	routes []*route

	mu       sync.Mutex
	requests []recorded
}

func startRecorder(t *testing.T, routes []*route) *recorder {
	r := &recorder{routes: routes}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(strings.NewReader(string(body)))
	seen := recorded{Request: request, body: string(body), invalid: errors.New("no operation has this method and path")}
	for _, candidate := range r.routes {
		if candidate.Method == request.Method && (seen.route == nil || candidate.literal > seen.route.literal) &&
			candidate.pattern.MatchString(request.URL.EscapedPath()) {
			seen.route = candidate
		}
	}
	if seen.route != nil {
		seen.invalid = seen.route.validate(request)
	}
	r.mu.Lock()
	r.requests = append(r.requests, seen)
	r.mu.Unlock()
	if seen.route != nil {
		seen.route.answer(w)
	}
}

func (r *recorder) take() []recorded {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.requests
	r.requests = nil
	return taken
}

func (r *route) validate(request *http.Request) error {
	values := map[string]string{}
	for i, escaped := range r.pattern.FindStringSubmatch(request.URL.EscapedPath())[1:] {
		values[r.names[i]], _ = url.PathUnescape(escaped)
	}
	return openapi3filter.ValidateRequest(request.Context(), &openapi3filter.RequestValidationInput{
		Request: request, PathParams: values, Route: r.Route,
		Options: &openapi3filter.Options{AuthenticationFunc: presents, SkipSettingDefaults: true, RejectWhenRequestBodyNotSpecified: true},
	})
}

// presents checks that the request has a secret where the scheme wants one.
func presents(_ context.Context, in *openapi3filter.AuthenticationInput) error {
	request, scheme := in.RequestValidationInput.Request, in.SecurityScheme
	got, want := request.Header.Get("Authorization"), "bearer "
	switch {
	case scheme.Type == "apiKey" && scheme.In == "query":
		got, want = request.URL.Query().Get(scheme.Name), apiSecret
	case scheme.Type == "apiKey":
		got, want = request.Header.Get(scheme.Name), apiSecret
	case scheme.Type == "http":
		want = scheme.Scheme + " "
	}
	if !strings.HasPrefix(strings.ToLower(got), want) {
		return fmt.Errorf("the request lacks %s", in.SecuritySchemeName)
	}
	return nil
}

// answer gives the emptiest reply that the operation describes.
func (r *route) answer(w http.ResponseWriter) {
	var reply any = jsonObject{}
	if ok := r.Operation.Responses.Status(http.StatusOK); ok != nil {
		if media := ok.Value.Content.Get("application/json"); media != nil && media.Schema != nil {
			reply = emptiest(media.Schema.Value)
		}
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func emptiest(schema *openapi3.Schema) any {
	if schema.Type.Is("array") {
		return []any{}
	}
	lists := jsonObject{}
	for name, property := range schema.Properties {
		if property.Value.Type.Is("array") {
			lists[name] = []any{}
		}
	}
	return lists
}
