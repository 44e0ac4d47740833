package chart

import (
	"strings"
	"testing"
)

func TestBadValuesAreRefusedWithTheFix(t *testing.T) {
	t.Parallel()
	with := func(ci, values string) release { return release{ci: ci, values: values} }
	both := func(values string) release { return with("both", values) }
	edited := func(ci string, edit ...string) release { return release{ci: ci, edit: edit} }
	const (
		shared   = "both name the Secret postern-write; give each server its own"
		readURL  = "url: https://mcp.example.com/read/mcp"
		secret   = "{file: /etc/postern/secrets/secret}"
		proofKey = "{file: /etc/postern/secrets/proof_key}"

		loginSecret = "{file: /etc/postern/secrets/login_secret}"
	)
	for name, c := range map[string]struct {
		release
		want string
	}{
		"a misspelled key":        {both("read: {replica: 3}"), "must be one of 'enabled', 'replicas',"},
		"a misspelled section":    {both("ingres: {enabled: true}"), "'ingres' not allowed"},
		"a misspelled peer":       {both("read: {networkPolicy: {egress: [{too: []}]}}"), "must be one of 'to', 'ports'"},
		"an autoscaler on writes": {both("write: {autoscaling: {enabled: true}}"), "'autoscaling' not allowed"},
		"no server":               {both("{read: {enabled: false}, write: {enabled: false}}"), "set read.enabled or write.enabled"},
		"an unknown log level":    {both("write: {logLevel: loud}"), "'debug', 'info', 'warn', 'error'"},
		"no image":                {both(`image: {tag: ""}`), "target postern-read, then set image.registry and image.tag"},

		"pauses that nothing reads":  {both("read: {pausesConfigMap: stop}"), "add `pauses: /etc/postern/pauses/pauses.yaml`"},
		"pauses that nothing mounts": {edited("read", readURL, readURL+"\n      pauses: /etc/postern/pauses/pauses.yaml"), "set read.pausesConfigMap"},

		"no catalog":             {both(`catalog: {text: ""}`), "add --set-file catalog.text=postern.yaml"},
		"two catalogs":           {both("catalog: {existingConfigMap: c}"), "are both given; remove one"},
		"files with a ConfigMap": {with("existing-configmap", "catalog: {files: {a.yaml: b}}"), "put them in it"},
		"a name for the text":    {both("catalog: {text: postern.yaml}"), "use --set-file in place of --set"},
		"broken YAML":            {both(`catalog: {text: "a: [b"}`), "run `postern check` on it"},
		"a list for a catalog":   {both(`catalog: {text: "[a]"}`), "is not a YAML map"},
		"UTF-16":                 {both(`catalog: {files: {a.yaml: "a\0"}}`), "save it as UTF-8"},
		"a huge catalog":         {both("catalog: {files: {a: " + strings.Repeat("a", 1<<20) + "}}"), "over a ConfigMap's 1 MiB"},
		"a path that climbs":     {both("catalog: {files: {../a.yaml: b}}"), "use a plain relative path"},
		"a missing include":      {edited("both", "    auth:", "    include: [more.yaml]\n    auth:"), "give each such file in catalog.files"},
		"a missing section":      {with("read", "write: {enabled: true}"), "add one, or set write.enabled=false"},
		"pages not in a catalog": {both("write: {approvals: {url: 'https://a.example.com'}}"), "the catalog has no such section"},

		"an export with no Secret": {both("auditExport: {enabled: true}"), "with the auditor's login"},
		"an export that may write": {both("auditExport: {enabled: true, existingSecret: postern-write}"), "give auditExport its own"},

		"one Secret":               {both("read: {existingSecret: postern-write}"), shared},
		"one Secret for TLS":       {with("existing-configmap", "read: {tlsSecret: postern-write}"), shared},
		"one Secret by env":        {both("read: {extraEnv: [{name: A, valueFrom: {secretKeyRef: {name: postern-write, key: a}}}]}"), shared},
		"one Secret by envFrom":    {both("read: {extraEnvFrom: [{secretRef: {name: postern-write}}]}"), shared},
		"one Secret by volume":     {both("read: {extraVolumes: [{name: a, secret: {secretName: postern-write}}]}"), shared},
		"one Secret by projection": {both("read: {extraVolumes: [{name: a, projected: {sources: [{secret: {name: postern-write}}]}}]}"), shared},
		"one Secret by sidecar":    {both("read: {sidecars: [{name: a, envFrom: [{secretRef: {name: postern-write}}]}]}"), shared},
		"one provider of secrets":  {both("{read: &a {extraVolumes: [{name: a, csi: {volumeAttributes: {secretProviderClass: vault}}}]}, write: *a}"), "both name the SecretProviderClass vault"},
		"one account":              {both("read: {serviceAccount: {name: p-write}}"), "both name the ServiceAccount p-write"},
		"the chain's volume":       {both("{read: {extraVolumes: [{name: a, persistentVolumeClaim: {claimName: p-write}}]}, write: {replicas: 1, persistence: {enabled: true}}}"), "both name the volume claim p-write"},
		"the other's label":        {both("read: {podLabels: {app.kubernetes.io/component: write}}"), "remove it from podLabels"},
		"a secret in place":        {edited("both", secret, "hunter2"), "holds write.secret itself"},
		"a secret beside it":       {release{"both", "catalog: {files: {keys/secret: hunter2}}", []string{secret, "{file: keys/secret}"}}, "holds write.secret itself"},
		"a webhook in place":       {edited("both", secret, secret+"\n      notify: {url: 'https://chat.example.com/hook', format: slack}"), "holds write.notify.url itself"},
		"a proof key in place":     {edited("everything", proofKey, "hunter2"), "holds auth.proof_key itself"},
		"a proof key left at home": {edited("everything", proofKey, "{file: keys/proof_key}"), "put it in read.existingSecret and write " + proofKey},
		"a proof key for one":      {with("everything", `read: {existingSecret: ""}`), "auth.proof_key is in /etc/postern/secrets, which is not mounted; set read.existingSecret"},
		"a password for Redis":     {edited("both", "{env: REDIS_URL}", "redis://:hunter2@redis"), "write.redis has a password"},
		"a password in a DSN":      {edited("both", "{env: SHOP_WRITER_DSN}", "'postgres://w:hunter2@db/shop'"), "the credential writer of shop"},
		"a token in place":         {edited("both", "dsn: {env: SHOP_WRITER_DSN}", "header: {name: Key, value: hunter2}"), "the credential writer of shop"},
		"a query's key in place":   {edited("both", "dsn: {env: SHOP_WRITER_DSN}", "query: {name: key, value: hunter2}"), "the credential writer of shop"},
		"a token beside it":        {release{"both", "catalog: {files: {token: hunter2}}", []string{"dsn: {env: SHOP_WRITER_DSN}", "bearer: {file: token}"}}, "the credential writer of shop"},
		"a DSN beside it":          {release{"both", "catalog: {files: {dsn: 'postgres://w:hunter2@db/shop'}}", []string{"{env: SHOP_WRITER_DSN}", "{file: ./dsn}"}}, "the credential writer of shop"},
		"a client's key in place":  {edited("both", "dsn: {env: SHOP_WRITER_DSN}", "tls: {key: '-----BEGIN hunter2'}"), "the credential writer of shop"},
		"a TLS key beside it":      {release{"both", "catalog: {files: {key: hunter2}}", []string{readURL, readURL + "\n      tls: {key: key}"}}, "holds read.tls.key itself"},
		"a file left at home":      {edited("both", secret, "{file: keys/secret}"), "write " + secret},
		"no Secret for a file":     {both(`write: {existingSecret: ""}`), "which is not mounted; set write.existingSecret"},
		"no Secret for a variable": {both(`write: {existingSecret: ""}`), "nothing gives the write server its REDIS_URL"},

		"a login that nothing serves":     {with("login", "login: {enabled: false}"), "set login.enabled=true, or login.external=true"},
		"a login here and elsewhere":      {with("login", "login: {external: true}"), "are both true; choose one"},
		"a login not in the catalog":      {both("login: {enabled: true}"), "add one, or set login.enabled=false"},
		"the login's Secret":              {with("login", "read: {extraEnvFrom: [{secretRef: {name: postern-login}}]}"), "both name the Secret postern-login"},
		"the login's account":             {with("login", "write: {serviceAccount: {name: p-login}}"), "both name the ServiceAccount p-login"},
		"a login secret in place":         {edited("login", loginSecret, "hunter2"), "holds login.secret itself"},
		"an external login's secret":      {release{"login", "login: {enabled: false, external: true}", []string{loginSecret, "hunter2"}}, "holds login.secret itself"},
		"an old login secret":             {edited("login", loginSecret, loginSecret+"\n      previous_secrets: [hunter2]"), "holds login.previous_secrets[0] itself"},
		"a listed client's secret":        {edited("login", loginSecret, loginSecret+"\n      clients: {app: {secret: hunter2}}"), "holds login.clients.app.secret itself"},
		"the provider's secret":           {edited("login", "{env: CLIENT_SECRET}", "hunter2"), "holds login.provider.client.secret itself"},
		"an introspection secret":         {edited("both", "login.example.com", "login.example.com, introspection: {secret: hunter2}"), "holds auth.issuers[0].introspection.secret itself"},
		"one side's introspection secret": {edited("both", "login.example.com", "login.example.com, introspection: {secret: {write: hunter2}}"), "introspection.secret.write itself"},
		"the login's Redis password":      {edited("login", "{env: LOGIN_REDIS_URL}", "redis://:hunter2@redis"), "login.redis has a password"},
		"no Secret for the login":         {with("login", `login: {existingSecret: ""}`), "nothing gives the login server its CLIENT_SECRET"},
		"a login URL that a pod lacks":    {release{"login", `read: {existingSecret: ""}`, []string{"https://mcp.example.com/login", "{env: LOGIN_URL}"}}, "nothing gives the read server its LOGIN_URL"},
		"another port for the login":      {with("login", "login: {ports: {login: 80}}"), "login.listen is :8083, but login.ports.login is 80"},
		"no way to the login's Redis":     {with("login", "login: {networkPolicy: {egress: []}}"), "the login server could not reach Redis"},

		"an accounts secret in place": {edited("login", "{file: /etc/postern/secrets/read_accounts}", "hunter2"), "holds read.accounts_secret itself"},
		"an accounts secret at home":  {edited("login", "/etc/postern/secrets/write_accounts", "keys/write_accounts"), "write.accounts_secret is in keys/write_accounts, which the pod would lack; put it in write.existingSecret"},
		"a login without its copy":    {with("login", `login: {existingSecret: ""}`), "read.accounts_secret is in /etc/postern/secrets, which is not mounted; set login.existingSecret"},
		"an account's client secret":  {edited("login", "read: {id: postern-read, secret: {env: TRACKER_READ_SECRET}}", "secret: hunter2"), "holds login.accounts.tracker.client.secret itself"},
		"one side's client secret":    {edited("login", "{env: TRACKER_WRITE_SECRET}", "hunter2"), "holds login.accounts.tracker.client.write.secret itself"},
		"tokens on the public route":  {edited("login", `internal: {url: "http://postern-login:8084"}`, ""), `internal: {url: "http://p-login:8084"}`},
		"the internal listener's key": {edited("login", `:8084"}`, `:8084", tls: {key: '-----BEGIN hunter2'}}`), "holds login.internal.tls.key itself"},
		"another internal port":       {with("login", "login: {ports: {internal: 80}}"), "login.internal.listen is :8084, but login.ports.internal is 80"},

		"two writers on SQLite":   {with("write-sqlite", "write: {replicas: 2}"), "set write.replicas=1"},
		"two writers on a volume": {with("existing-configmap", "write: {persistence: {enabled: true}}"), "set write.replicas=1"},
		"SQLite by a variable":    {both("write: {extraEnv: [{name: AUDIT_DSN, value: 'sqlite:/var/lib/postern/a.db'}]}"), "set write.replicas=1"},
		"SQLite with no volume":   {with("write-sqlite", "write: {persistence: {enabled: false}}"), "set write.persistence.enabled=true"},
		"SQLite off its volume":   {edited("write-sqlite", "/var/lib/postern", "/tmp"), "sqlite:/var/lib/postern/audit.db"},
		"an unused claim":         {both("write: {persistence: {existingClaim: a}}"), "existingClaim is not in use"},

		"a short grace period":     {both("write: {terminationGracePeriodSeconds: 74}"), "make it at least 75"},
		"a budget of none":         {both("write: {disruptionBudget: {maxUnavailable: 0}}"), "blocks every drain"},
		"a budget of no percent":   {both("read: {disruptionBudget: {maxUnavailable: 0%}}"), "blocks every drain"},
		"a minimum over a maximum": {with("everything", "read: {autoscaling: {minReplicas: 7}}"), "minReplicas is above maxReplicas"},
		"no CPU to scale by":       {with("everything", "read: {resources: null}"), "set read.resources.requests.cpu"},
		"an account with no name":  {both("read: {serviceAccount: {create: false}}"), "name the existing account"},
		"a volume's name twice":    {both("read: {extraVolumes: [{name: tmp}]}"), "the volume name tmp is taken"},
		"a mount of nothing":       {both("read: {extraVolumeMounts: [{name: a, mountPath: /a}]}"), "add it to read.extraVolumes"},

		"two kinds of route":      {with("gateway", "ingress: {enabled: true}"), "both enabled; choose one"},
		"a route of no kind":      {both("write: {route: {enabled: true}}"), "set ingress.enabled or gateway.enabled"},
		"a route with no URL":     {with("existing-configmap", `read: {url: ""}`), "set read.url in the values"},
		"another host":            {with("gateway", "read: {url: 'https://a.example.com/read/mcp'}"), "in the catalog; remove it from the values"},
		"one URL":                 {edited("both", "/read/mcp", "/write/mcp"), "give each its own path"},
		"a route to an address":   {edited("gateway", readURL, "url: https://192.0.2.1/mcp"), "use https and a DNS name"},
		"no Gateway":              {both("gateway: {enabled: true}"), "set gateway.parentRefs"},
		"a class on a Gateway":    {with("gateway", "read: {route: {className: a}}"), "which are for an Ingress"},
		"a timeout of an Ingress": {with("everything", "read: {route: {timeoutSeconds: 9}}"), "its controller's annotation"},
		"a parent of an Ingress":  {with("everything", "read: {route: {parentRefs: [{name: a}]}}"), "is for a Gateway"},
		"another port":            {both("read: {ports: {mcp: 80}}"), "read.listen is :8080, but read.ports.mcp is 80"},
		"one port twice":          {with("existing-configmap", "read: {ports: {admin: 8080}}"), "are both 8080"},
		"a loopback listener":     {edited("both", readURL, readURL+"\n      admin: 127.0.0.1:9080"), `can reach; write ":9080"`},
		"an unused certificate":   {both("read: {tlsSecret: a}"), "read.tlsSecret is not in use"},
		"no certificate":          {edited("both", withTLS...), "set write.tlsSecret"},
		"no way to a database":    {both("read: {networkPolicy: {egress: []}}"), "could not reach the database of shop; add a rule"},
		"no way to Redis":         {both("write: {networkPolicy: {egress: []}}"), "could not reach Redis"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out, err := c.helm(t, "template", "p")
			if err == nil || !strings.Contains(out, c.want) || strings.Contains(out, "hunter2") {
				t.Errorf("got %v, want a refusal with %q and no secret:\n%.1500s", err, c.want, out)
			}
		})
	}
}

func TestAReleasesNameMustSuitAService(t *testing.T) {
	t.Parallel()
	out, err := release{ci: "both"}.helm(t, "template", "1.p")
	if err == nil || !strings.Contains(out, "begins with a letter") {
		t.Errorf("got %v:\n%.500s", err, out)
	}
}
