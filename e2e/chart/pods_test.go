package chart

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEachServerHasItsOwnObjects(t *testing.T) {
	t.Parallel()
	of := func(server string) []string {
		name := "/p-" + server
		return []string{"Deployment" + name, "Service" + name, "ServiceAccount" + name, "NetworkPolicy" + name, "PodDisruptionBudget" + name, "Pod" + name + "-test"}
	}
	for ci, want := range map[string][]string{
		"both":               slices.Concat(of("read"), of("write"), []string{"ConfigMap/p-catalog"}),
		"login":              slices.Concat(of("read"), of("write"), of("login"), []string{"ConfigMap/p-catalog", "Ingress/p-read", "Ingress/p-login"}),
		"read":               append(of("read"), "ConfigMap/p-catalog"),
		"write-sqlite":       append(of("write"), "ConfigMap/p-catalog", "PersistentVolumeClaim/p-write"),
		"existing-configmap": slices.Concat(of("read"), of("write"), []string{"Ingress/p-read"}),
	} {
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(release{ci: ci}.render(t))); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", ci, got, want)
		}
	}
}

func TestPodsAreHardenedAndShareNoSecret(t *testing.T) {
	t.Parallel()
	all := release{ci: "everything"}.render(t)
	for server, other := range map[string]string{"read": "write", "write": "read"} {
		pod, test := all.pod(server), all["Pod/p-"+server+"-test"].at("spec")
		for _, spec := range []node{pod, test} {
			spec.at("automountServiceAccountToken").want(t, "false")
			spec.at("serviceAccountName").want(t, "p-"+server)
			spec.at("securityContext").want(t, "{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}")
			for _, container := range append(spec.at("containers").items(), spec.at("initContainers").items()...) {
				container.at("securityContext").want(t, "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}")
			}
			if strings.Contains(spec.String(), "postern-"+other) {
				t.Errorf("a %s pod names the other's Secret or image: %s", server, spec)
			}
		}
		pod.at("containers").items()[0].at("envFrom").want(t, "[{secretRef: {name: postern-"+server+"}}]")
		test.at("volumes").want(t, "null")
	}
	all.pod("write").at("initContainers").items()[0].at("restartPolicy").want(t, "Always")
}

func TestTheGracePeriodOutlastsTheLongestCall(t *testing.T) {
	t.Parallel()
	const tool, service, server = "credential: writer\n", "type: postgres\n", "redis: {env: REDIS_URL}\n"
	withTool := func(keys string) []string {
		const section = "\n        write:\n"
		return []string{section, section + "          more: {credential: writer, " + keys + "}\n"}
	}
	for name, c := range map[string]struct {
		release
		read, write string
	}{
		"by default":          {release{ci: "both"}, "35", "75"},
		"a tool's timeout":    {release{ci: "both", edit: []string{tool, tool + "            timeout: 60.2s\n"}}, "35", "126"},
		"a preview":           {release{ci: "both", edit: []string{tool, tool + "            timeout: 20s\n            preview: {sql: SELECT 1}\n"}}, "35", "125"},
		"one transaction":     {release{ci: "both", edit: withTool("steps: [{sql: DELETE FROM a}, {sql: DELETE FROM b, credential: writer}, {sql: SELECT 1, credential: other}]")}, "35", "75"},
		"two effects":         {release{ci: "both", edit: withTool("steps: [{sql: DELETE FROM a}, {fail_if: 'false', message: No.}, {sql: DELETE FROM b, credential: other}]")}, "35", "85"},
		"two requests":        {release{ci: "both", edit: []string{"    services:\n", "    services:\n      api: {type: http, write: {t: {steps: [{http: {method: POST}}, {http: {method: PUT}}]}}}\n"}}, "35", "85"},
		"an undo":             {release{ci: "both", edit: withTool("sql: DELETE FROM a, undo: {sql: DELETE FROM b}")}, "35", "85"},
		"a default timeout":   {release{ci: "both", edit: []string{service, service + "        defaults: {read: {timeout: 1h}}\n"}}, "3625", "75"},
		"a merged timeout":    {release{ci: "both", edit: []string{tool, tool + "            <<: {timeout: 2m}\n"}}, "35", "185"},
		"a longer wait":       {release{ci: "both", edit: []string{server, server + "      wait: 1m\n"}}, "35", "240"},
		"an included file":    {release{ci: "everything"}, "35", "155"},
		"an unseen include":   {release{ci: "everything", values: "write: {extraPaths: [/scratch]}", edit: []string{"*.yaml]", "*.yaml, /scratch/more.yaml]"}}, "3625", "10865"},
		"an unseen catalog":   {release{ci: "existing-configmap"}, "3625", "11030"},
		"its owner's figure":  {release{ci: "existing-configmap", values: "write: {terminationGracePeriodSeconds: 90}"}, "3625", "90"},
		"a longer withdrawal": {release{ci: "both", values: "write: {preStopSeconds: 20}"}, "35", "90"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := c.render(t)
			all.pod("read").at("terminationGracePeriodSeconds").want(t, c.read)
			all.pod("write").at("terminationGracePeriodSeconds").want(t, c.write)
		})
	}
}

func TestASQLiteChainHasOneWriterAndKeepsItsVolume(t *testing.T) {
	t.Parallel()
	all := release{ci: "write-sqlite"}.render(t)
	all["Deployment/p-write"].at("spec", "strategy").want(t, "{type: Recreate}")
	all["PersistentVolumeClaim/p-write"].at("metadata", "annotations").want(t, "{helm.sh/resource-policy: keep}")

	all = release{ci: "write-sqlite", values: "write: {persistence: {existingClaim: chain}}"}.render(t)
	all["PersistentVolumeClaim/chain"].want(t, "null")
	all.pod("write").at("volumes").items()[2].want(t, "{name: data, persistentVolumeClaim: {claimName: chain}}")
}

func TestOptions(t *testing.T) {
	t.Parallel()
	all := release{ci: "everything", values: `{write: {image: "example.com/own@sha256:0"}, podSecurityContext: {runAsUser: null}}`}.render(t)
	all["Deployment/p-read"].at("spec", "replicas").want(t, "null")
	all["HorizontalPodAutoscaler/p-read"].at("spec", "maxReplicas").want(t, "6")
	all.pod("write").at("containers").items()[0].at("image").want(t, "example.com/own@sha256:0")
	all.pod("write").at("securityContext", "runAsUser").want(t, "null")
	all["PrometheusRule/p"].at("spec").want(t, readFile(t, chart+"/files/alerts.yml"))
	all["ServiceMonitor/p-write"].at("spec", "endpoints").want(t, "[{port: admin, path: /metrics, interval: 30s}]")
	for name, object := range all {
		if object.at("metadata", "labels", "team").String() != "payments" {
			t.Errorf("%s lacks the common label", name)
		}
	}
}

func TestACertificateIsMountedForItsServerAlone(t *testing.T) {
	t.Parallel()
	all := release{ci: "both", values: "write: {tlsSecret: write-tls}", edit: withTLS}.render(t)
	loadCatalog(t, all)
	all.pod("write").at("volumes").items()[2].want(t, "{name: tls, secret: {secretName: write-tls}}")
	ports := all["Service/p-write"].at("spec", "ports").items()
	ports[0].at("appProtocol").want(t, "https")
	ports[1].at("appProtocol").want(t, "http")
	if strings.Contains(all.pod("read").String(), "tls") {
		t.Errorf("the read pod has a certificate: %s", all.pod("read"))
	}
}

var withTLS = []string{"      audit:\n", "      tls: {cert: /etc/postern/tls/tls.crt, key: /etc/postern/tls/tls.key}\n      audit:\n"}

func TestTheReadServerMountsItsPausesAsAFolder(t *testing.T) {
	t.Parallel()
	pod := release{ci: "read", values: "read: {pausesConfigMap: stop}", edit: []string{"/read/mcp", "/read/mcp\n      pauses: /etc/postern/pauses/pauses.yaml"}}.render(t).pod("read")
	pod.at("volumes").items()[2].want(t, "{name: pauses, configMap: {name: stop}}")
	pod.at("containers").items()[0].at("volumeMounts").items()[2].want(t, "{name: pauses, mountPath: /etc/postern/pauses, readOnly: true}")
}
