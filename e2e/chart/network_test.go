package chart

import (
	"slices"
	"strings"
	"testing"
)

func TestPoliciesKeepTheServersApart(t *testing.T) {
	t.Parallel()
	const others = "{namespaceSelector: {}, podSelector: {matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [postern]}]}}"
	labels := func(component string) string {
		return "{app.kubernetes.io/name: postern, app.kubernetes.io/instance: p, app.kubernetes.io/component: " + component + "}"
	}
	all := release{ci: "both"}.render(t)
	for server, digit := range map[string]string{"read": "0", "write": "1"} {
		policy := all["NetworkPolicy/p-"+server].at("spec")
		policy.at("policyTypes").want(t, "[Ingress, Egress]")
		policy.at("ingress").want(t, "[{ports: [{port: 808"+digit+"}], from: ["+others+"]}, "+
			"{ports: [{port: 908"+digit+"}], from: ["+others+", {podSelector: {matchLabels: "+labels("test")+"}}]}]")
		policy.at("podSelector", "matchLabels").want(t, labels(server))
		all["Service/p-"+server].at("spec", "selector").want(t, labels(server))

		test := all["Pod/p-"+server+"-test"]
		test.at("spec", "containers").items()[0].at("args").want(t, `[--probe, "http://p-`+server+":908"+digit+`/readyz"]`)
		for component, pod := range map[string]node{server: all["Deployment/p-"+server].at("spec", "template"), "test": test} {
			for key, value := range parse(t, labels(component)).fields() {
				pod.at("metadata", "labels", key).want(t, node{value}.String())
			}
		}
	}
	all["NetworkPolicy/p-read"].at("spec", "egress").want(t, `
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
- ports: [{port: 443}]
- {to: [{podSelector: {matchLabels: {app: shop-db}}}], ports: [{port: 5432}]}`)
}

func TestIngresses(t *testing.T) {
	t.Parallel()
	all := release{ci: "everything"}.render(t)
	all["Ingress/p-write"].at("spec").want(t, `
ingressClassName: internal
tls: [{hosts: [mcp.example.com], secretName: mcp-example-com}]
rules:
  - host: mcp.example.com
    http:
      paths:
        - {path: /write/mcp, pathType: Exact, backend: &to {service: {name: p-write, port: {name: mcp}}}}
        - {path: /write/mcp/, pathType: Exact, backend: *to}
        - {path: /.well-known/oauth-protected-resource/write/mcp, pathType: ImplementationSpecific, backend: *to}
        - {path: /.well-known/oauth-protected-resource/write/mcp/, pathType: ImplementationSpecific, backend: *to}`)
	pages := all["Ingress/p-write-approvals"].at("spec")
	pages.at("ingressClassName").want(t, "public")
	pages.at("rules").items()[0].at("http", "paths").want(t, "[{path: /approvals, pathType: Prefix, backend: {service: {name: p-write, port: {name: approvals}}}}]")
}

func TestHTTPRoutesFollowTheURL(t *testing.T) {
	t.Parallel()
	const url, metadata = "url: https://mcp.example.com/read/mcp", "/.well-known/oauth-protected-resource"
	for name, c := range map[string]struct{ url, values, host, path, metadata string }{
		"a path":             {url, "", "mcp.example.com", "/read/mcp", metadata + "/read/mcp"},
		"a port and no path": {"url: https://Read.example.com:8443", "", "read.example.com", "/", metadata},
		"a variable":         {"url: {env: URL}", "read: {extraEnv: [{name: URL, value: 'https://a.example.com/b'}]}", "a.example.com", "/b", metadata + "/b"},
		"a value":            {"url: {env: URL}", "read: {url: 'https://c.example.com/d'}", "c.example.com", "/d", metadata + "/d"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := release{ci: "gateway", values: c.values, edit: []string{url, c.url}}.render(t)
			var matches []string
			for _, path := range slices.Compact([]string{c.path, strings.TrimSuffix(c.path, "/") + "/", c.metadata, c.metadata + "/"}) {
				matches = append(matches, "{path: {type: Exact, value: "+path+"}}")
			}
			all["HTTPRoute/p-read"].at("spec").want(t, `
parentRefs: [{name: public, namespace: gateways}]
hostnames: [`+c.host+`]
rules:
  - matches: [`+strings.Join(matches, ", ")+`]
    timeouts: {request: 35s}
    backendRefs: [{name: p-read, port: 8080}]`)
			all["HTTPRoute/p-write"].at("spec", "parentRefs").want(t, "[{name: internal, namespace: gateways}]")
			all["HTTPRoute/p-write-approvals"].at("spec", "rules").want(t,
				"[{matches: [{path: {type: PathPrefix, value: /approvals}}], timeouts: {request: 75s}, backendRefs: [{name: p-write, port: 8082}]}]")
		})
	}
}

func TestARoutesTimeoutCanBeSetOrLeftOut(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{"read: {route: {timeoutSeconds: 600}}": "{request: 600s}", "gateway: {timeouts: false}": "null"} {
		release{ci: "gateway", values: values}.render(t)["HTTPRoute/p-read"].at("spec", "rules").items()[0].at("timeouts").want(t, want)
	}
}

func TestTheNotesGiveTheURLs(t *testing.T) {
	t.Parallel()
	out, err := release{ci: "gateway", values: "write: {route: {enabled: false}}"}.helm(t, "install", "--dry-run=client", "p")
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	_, notes, _ := strings.Cut(out, "\nNOTES:")
	for _, want := range []string{
		"read server at https://mcp.example.com/read/mcp\n\n",
		"write server at https://mcp.example.com/write/mcp\n  It has no route yet. Set write.route.enabled",
		"sign in at https://mcp.example.com/approvals\n",
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:%s", want, notes)
		}
	}
}
