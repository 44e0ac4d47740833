package export

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// protocol is how a signal is exported. It is empty if the signal is not.
type protocol string

const (
	overHTTP protocol = "http/protobuf"
	overGRPC protocol = "grpc"
)

const otlp = "OTEL_EXPORTER_OTLP_"

// settings is what the SDK leaves to the program. It reads the other variables itself.
type settings struct {
	disabled        bool
	traces, metrics protocol
}

// variables reads the environment, and gathers what is wrong with it.
type variables struct{ problems []error }

func readSettings() (settings, error) {
	var v variables
	if v.oneOf("OTEL_SDK_DISABLED", "true", "false") == "true" {
		return settings{disabled: true}, nil
	}
	v.checkSampler()
	v.checkResource()
	shared := v.destination(otlp)
	s := settings{traces: v.signal("TRACES", shared), metrics: v.signal("METRICS", shared)}
	return s, errors.Join(v.problems...)
}

func (v *variables) refuse(format string, a ...any) {
	v.problems = append(v.problems, fmt.Errorf(format, a...))
}

func get(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (v *variables) oneOf(name string, choices ...string) string {
	text := strings.ToLower(get(name))
	if text != "" && !slices.Contains(choices, text) {
		v.refuse("%s is %q; use one of: %s", name, get(name), strings.Join(choices, ", "))
	}
	return text
}

type destination struct {
	given    bool
	protocol protocol
}

func (v *variables) destination(prefix string) destination {
	v.oneOf(prefix+"COMPRESSION", "gzip", "none")
	endpoint := get(prefix + "ENDPOINT")
	if endpoint != "" && !isPlainURL(endpoint) {
		// The value is not quoted, since it may hold a secret.
		v.refuse("%[1]sENDPOINT must be a URL such as http://collector:4318, with no login or query; credentials go in %[1]sHEADERS", prefix)
	}
	return destination{endpoint != "", protocol(v.oneOf(prefix+"PROTOCOL", string(overHTTP), string(overGRPC)))}
}

func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && u.RawQuery == ""
}

// signal sends nothing to an address that nobody gave.
func (v *variables) signal(name string, shared destination) protocol {
	exporter := v.oneOf("OTEL_"+name+"_EXPORTER", "otlp", "none")
	own := v.destination(otlp + name + "_")
	given := own.given || shared.given
	if exporter == "otlp" && !given {
		v.refuse("OTEL_%s_EXPORTER is otlp, but no collector is named; set %sENDPOINT", name, otlp)
	}
	if exporter == "none" || !given {
		return ""
	}
	return cmp.Or(own.protocol, shared.protocol, overHTTP)
}

func (v *variables) checkSampler() {
	const ratioName = "OTEL_TRACES_SAMPLER_ARG"
	sampler := v.oneOf("OTEL_TRACES_SAMPLER", "always_on", "always_off", "traceidratio",
		"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio")
	if text := get(ratioName); text != "" && strings.HasSuffix(sampler, "ratio") {
		if ratio, err := strconv.ParseFloat(text, 64); err != nil || !(0 <= ratio && ratio <= 1) {
			v.refuse("%s is %q; use a number from 0 to 1", ratioName, text)
		}
	}
}

func (v *variables) checkResource() {
	const name = "OTEL_RESOURCE_ATTRIBUTES"
	if get(name) == "" {
		return
	}
	for i, pair := range strings.Split(get(name), ",") {
		key, text, found := strings.Cut(pair, "=")
		if _, err := url.PathUnescape(text); err != nil || !found || strings.TrimSpace(key) == "" {
			v.refuse("entry %d of %s is malformed; write key=value,key=value with percent-encoded values", i+1, name)
		}
	}
}
