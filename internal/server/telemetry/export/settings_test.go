package export

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
)

// setOnly gives the test these OTEL_ variables, each as NAME=value, and no other.
func setOnly(t *testing.T, variables string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for entry := range strings.FieldsSeq(variables) {
		name, text, _ := strings.Cut(entry, "=")
		t.Setenv("OTEL_"+name, text)
	}
}

func TestWhatIsExported(t *testing.T) {
	const collector = "EXPORTER_OTLP_ENDPOINT=http://collector:4318 "
	for variables, want := range map[string]settings{
		"": {},
		"SERVICE_NAME=pay EXPORTER_OTLP_PROTOCOL=grpc": {},
		collector:                           {traces: overHTTP, metrics: overHTTP},
		collector + "METRICS_EXPORTER=none": {traces: overHTTP},
		collector + "TRACES_EXPORTER=NONE EXPORTER_OTLP_PROTOCOL=grpc": {metrics: overGRPC},
		collector + "EXPORTER_OTLP_TRACES_PROTOCOL=grpc":               {traces: overGRPC, metrics: overHTTP},
		collector + "SDK_DISABLED=True":                                {disabled: true},
		"EXPORTER_OTLP_TRACES_ENDPOINT=https://collector/v1/traces":    {traces: overHTTP},
	} {
		setOnly(t, variables)
		if got, err := readSettings(); got != want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", variables, got, err, want)
		}
	}
}

func TestABadVariableStopsTheStart(t *testing.T) {
	for variables, want := range map[string]string{
		"SDK_DISABLED=yes":                                      "OTEL_SDK_DISABLED is \"yes\"; use one of: true, false",
		"TRACES_EXPORTER=jaeger":                                "OTEL_TRACES_EXPORTER",
		"METRICS_EXPORTER=otlp":                                 "set OTEL_EXPORTER_OTLP_ENDPOINT",
		"EXPORTER_OTLP_PROTOCOL=http":                           "http/protobuf, grpc",
		"EXPORTER_OTLP_METRICS_COMPRESSION=zip":                 "OTEL_EXPORTER_OTLP_METRICS_COMPRESSION",
		"EXPORTER_OTLP_ENDPOINT=collector:4317":                 "must be a URL",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://a:hush@collector": "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
		"TRACES_SAMPLER=sometimes":                              "parentbased_traceidratio",
		"TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=10":     "from 0 to 1",
		"TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=NaN":    "from 0 to 1",
		"RESOURCE_ATTRIBUTES=team=pay,hush":                     "entry 2 of OTEL_RESOURCE_ATTRIBUTES",
	} {
		setOnly(t, variables)
		_, err := Start(t.Context(), "test", slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", variables, err, want)
		}
	}
}

func TestACollectorsErrorsAreLoggedSparingly(t *testing.T) {
	var log bytes.Buffer
	f := newFaults(slog.New(slog.NewJSONHandler(&log, nil)))
	if err := f.endOfStart(); err != nil {
		t.Fatal(err)
	}
	for range 1000 {
		f.Handle(errors.New(strings.Repeat("down ", 1000)))
	}
	if lines := strings.Count(log.String(), "\n"); lines != 1 || log.Len() > 1000 {
		t.Errorf("got %d lines of %d bytes, want one short line", lines, log.Len())
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("http://user:hunter2@collector:4318", "NaN", "a=%zz,=")
	f.Add("http://collector:4318", "0.5", "a=b")
	f.Fuzz(func(t *testing.T, endpoint, ratio, attributes string) {
		if strings.Contains(endpoint+ratio+attributes, "\x00") {
			return // No variable holds one.
		}
		setOnly(t, "TRACES_SAMPLER=traceidratio")
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
		t.Setenv("OTEL_TRACES_SAMPLER_ARG", ratio)
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", attributes)
		s, err := readSettings()
		if exports := s.traces != ""; exports != (strings.TrimSpace(endpoint) != "") || (strings.Contains(fmt.Sprint(err), "hunter2") && !strings.Contains(ratio, "hunter2")) {
			t.Errorf("got %+v and %v", s, err)
		}
	})
}
