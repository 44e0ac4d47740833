package chart

import (
	"strings"
	"testing"
)

func TestTheLoginsRouteHasItsMetadata(t *testing.T) {
	t.Parallel()
	const withPath = `[{path: {type: PathPrefix, value: /login}},
		{path: {type: Exact, value: /.well-known/oauth-authorization-server/login}},
		{path: {type: Exact, value: /.well-known/openid-configuration/login}}]`
	for url, matches := range map[string]string{
		"https://mcp.example.com/login":  withPath,
		"https://mcp.example.com/login/": withPath,
		"https://id.example.com":         "[{path: {type: PathPrefix, value: /}}]",
	} {
		all := release{"login", "{ingress: {enabled: false}, gateway: {enabled: true, parentRefs: [{name: a}]}}", []string{"https://mcp.example.com/login", url}}.render(t)
		all["HTTPRoute/p-login"].at("spec", "rules").want(t, "[{matches: "+matches+", timeouts: {request: 75s}, backendRefs: [{name: p-login, port: 8083}]}]")
	}
}

func TestTheServersReachTheLoginAndHoldNothingOfIt(t *testing.T) {
	t.Parallel()
	pods := func(server string) string {
		return "{podSelector: {matchLabels: {app.kubernetes.io/name: postern, app.kubernetes.io/instance: p, app.kubernetes.io/component: " + server + "}}}"
	}
	all := release{ci: "login", values: "login: {networkPolicy: {from: [{ipBlock: {cidr: 10.0.0.0/8}}]}}"}.render(t)
	policy := all["NetworkPolicy/p-login"].at("spec")
	policy.at("ingress").items()[0].want(t, "{ports: [{port: 8083}], from: [{ipBlock: {cidr: 10.0.0.0/8}}, "+pods("read")+", "+pods("write")+"]}")
	policy.at("ingress").items()[1].want(t, "{ports: [{port: 8084}], from: ["+pods("read")+", "+pods("write")+"]}")
	if route := all["Ingress/p-login"].at("spec").String(); strings.Contains(route, "internal") {
		t.Errorf("the internal port has a route: %s", route)
	}
	policy.at("egress").want(t, `
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
- ports: [{port: 443}]
- {to: [{podSelector: {matchLabels: {app: login-redis}}}], ports: [{port: 6379}]}`)
	all.pod("login").at("containers").items()[0].at("envFrom").want(t, "[{secretRef: {name: postern-login}}]")
	all.pod("login").at("terminationGracePeriodSeconds").want(t, "75")
	for _, server := range []string{"read", "write"} {
		all["NetworkPolicy/p-"+server].at("spec", "egress").items()[2].want(t, "{ports: [{port: 8083}, {port: 8084}], to: ["+pods("login")+"]}")
		if strings.Contains(all.pod(server).String(), "login") || strings.Contains(all.pod("login").String(), "postern-"+server) {
			t.Errorf("the login and %s pods name each other's Secret", server)
		}
	}
}

func TestAnExternalLoginIsNotInstalled(t *testing.T) {
	t.Parallel()
	for name := range (release{ci: "login", values: "login: {enabled: false, external: true}"}).render(t) {
		if strings.Contains(name, "login") {
			t.Errorf("got %s", name)
		}
	}
}

func TestTheNotesGiveEachRedirectURI(t *testing.T) {
	t.Parallel()
	out, err := release{ci: "login"}.helm(t, "install", "--dry-run=client", "p")
	if err != nil || !strings.Contains(out, "redirect URI https://mcp.example.com/login/callback\n") ||
		!strings.Contains(out, "at tracker the redirect URI https://mcp.example.com/login/accounts/tracker/callback\n") {
		t.Errorf("got %v:\n%s", err, out)
	}
}
