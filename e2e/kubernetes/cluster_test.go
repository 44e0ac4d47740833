package kubernetes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const gatewayAPI = "sigs.k8s.io/gateway-api@v1.4.1"

// cluster is etcd and kube-apiserver on loopback, with no controller and no node.
type cluster struct {
	home string
	// kinds names what a namespace can hold, for `kubectl get`.
	kinds string
}

var sharedCluster = testbed.Shared(&harness.Suite, func(t testing.TB) *cluster {
	c := &cluster{home: t.TempDir()}
	c.startAPIServer(t, c.startEtcd(t))

	// The Gateway API's own definition, whose rules a route must pass.
	download := exec.Command("go", "mod", "download", "-json", gatewayAPI)
	download.Dir = c.home
	module := harness.JSON(harness.Run(t, download).Succeeded(t)).Get("Dir").Text()
	routes := filepath.Join(module, "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml")
	c.run(t, "", "kubectl", "create", "-f", routes, "-f", "testdata/monitoring.yaml").Succeeded(t)
	// Discovery lists a kind once it is established. `kubectl wait` fails on one that has no status yet.
	testbed.Eventually(t, "the custom resources to be served", func() bool {
		kinds := c.run(t, "", "kubectl", "api-resources", "--namespaced", "--verbs=list", "-o", "name").Stdout
		// The API server writes events of its own, and lets them expire.
		isEvents := func(kind string) bool { return strings.HasPrefix(kind, "events") }
		c.kinds = strings.Join(slices.DeleteFunc(strings.Fields(kinds), isEvents), ",")
		return strings.Contains(kinds, "httproutes") && strings.Contains(kinds, "servicemonitors") && strings.Contains(kinds, "prometheusrules")
	})
	return c
})

func (c *cluster) startEtcd(t testing.TB) (url string) {
	url, peer := "http://"+testbed.FreeAddr(t), "http://"+testbed.FreeAddr(t)
	etcd := testbed.StartProcess(t, c.command(t, "etcd", "--data-dir="+filepath.Join(c.home, "etcd"),
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	etcd.Await(t, "etcd's health", func() bool { return harness.Get(nil, url+"/health").Status == 200 })
	return url
}

func (c *cluster) startAPIServer(t testing.TB, etcd string) {
	addr, token, certs := testbed.FreeAddr(t), rand.Text(), filepath.Join(c.home, "certs")
	host, port, _ := net.SplitHostPort(addr)
	accountKey := c.write(t, "accounts.key", newAccountKey(t))
	c.write(t, "kubeconfig", encode(t, object{
		"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": []object{{"name": "test", "cluster": object{"server": "https://" + addr, "certificate-authority": filepath.Join(certs, "apiserver.crt")}}},
		"users":    []object{{"name": "test", "user": object{"token": token}}},
		"contexts": []object{{"name": "test", "context": object{"cluster": "test", "user": "test"}}},
	}))
	server := testbed.StartProcess(t, c.command(t, "kube-apiserver", "--etcd-servers="+etcd,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--cert-dir="+certs,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.77.0.0/20",
		"--authorization-mode=RBAC", "--token-auth-file="+c.write(t, "tokens.csv", token+",admin,admin,system:masters\n"),
		"--service-account-issuer=https://"+addr, "--service-account-key-file="+accountKey, "--service-account-signing-key-file="+accountKey,
		// As in most clusters, which leaves the refusal to Pod Security.
		"--allow-privileged",
		// It gives each claim a finalizer that only a controller takes off.
		"--disable-admission-plugins=StorageObjectInUseProtection"))
	server.AwaitOutput(t, "Serving securely")
	server.Await(t, "/readyz", func() bool { return c.run(t, "", "kubectl", "get", "--raw=/readyz").Status == 0 })
}

func newAccountKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	harness.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

func (c *cluster) write(t testing.TB, name, text string) (path string) {
	path = filepath.Join(c.home, name)
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// command inherits no variable, so it cannot reach a cluster of the user's.
func (c *cluster) command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testbed.Program(t, program, "put micromamba on PATH and run `make test`"), args...)
	cmd.Env = []string{"HOME=" + c.home, "KUBECONFIG=" + filepath.Join(c.home, "kubeconfig")}
	return cmd
}

func (c *cluster) run(t testing.TB, stdin, program string, args ...string) harness.Exit {
	t.Helper()
	cmd := c.command(t, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Run(t, cmd)
}
