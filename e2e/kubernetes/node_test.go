package kubernetes

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// node stands in for a kubelet and a Service proxy. Each pod gets a folder for
// its root and a loopback address for each port. It isolates nothing.
type node struct {
	// stored holds the data of Secrets, ConfigMaps and claims, by "Kind/name".
	stored   map[string]map[string]string
	services []service
	// issuer takes the place of exampleIssuer and exampleTracker.
	issuer string
	// loginAddr is where the login pod listens, and takes the place of exampleLogin's host.
	loginAddr string
	// internalAddr does the same for exampleInternal.
	internalAddr string
	running      []*pod
	// exporter is the pod of auditExport, if there is one. It has no probes, and is not started.
	exporter *pod
}

func newNode(t testing.TB, ns namespace, issuer, loginAddr string) *node {
	t.Helper()
	n := &node{stored: map[string]map[string]string{}, issuer: issuer, loginAddr: loginAddr, internalAddr: testbed.FreeAddr(t)}
	for _, item := range ns.get(t, "secrets,configmaps,persistentvolumeclaims,services") {
		data, kind := map[string]string{}, item.Get("kind").Text()
		switch kind {
		case "Service":
			n.services = append(n.services, decode[service](t, string(item)))
		case "ConfigMap":
			data = decode[struct{ Data map[string]string }](t, string(item)).Data
		case "Secret":
			for key, value := range decode[struct{ Data map[string][]byte }](t, string(item)).Data {
				data[key] = string(value)
			}
		}
		n.stored[kind+"/"+item.Get("metadata.name").Text()] = data
	}
	return n
}

// pod is one container of a pod, laid out on the node.
type pod struct {
	podManifest
	container
	*testbed.Process
	node *node
	root string
	// addrs has the address that stands for each port, by name and by number.
	addrs map[string]string
	env   map[string]string
}

func (n *node) layOut(t testing.TB, manifest podManifest, c container) *pod {
	t.Helper()
	p := &pod{podManifest: manifest, container: c, node: n, root: t.TempDir(), addrs: map[string]string{}}
	for _, port := range c.Ports {
		addr := testbed.FreeAddr(t)
		switch port.Name {
		case "login":
			addr = n.loginAddr
		case "internal":
			addr = n.internalAddr
		}
		p.addrs[port.Name], p.addrs[strconv.Itoa(port.ContainerPort)] = addr, addr
	}
	p.mount(t)
	p.env = p.environment(t)
	return p
}

// schedule lays out a pod's first container. Sidecars are not Postern's to run.
func (n *node) schedule(t testing.TB, admitted harness.JSON) *pod {
	t.Helper()
	manifest := decode[podManifest](t, string(admitted))
	return n.layOut(t, manifest, manifest.Spec.Containers[0])
}

// binary is the one program of the container's image, which is named for it.
func (p *pod) binary() string {
	name, _, _ := strings.Cut(path.Base(p.Image), ":")
	return name
}

func (p *pod) command(t testing.TB) *exec.Cmd {
	t.Helper()
	args := p.Args
	if len(p.Command) > 0 {
		if path.Base(p.Command[0]) != p.binary() {
			t.Fatalf("the image %s does not hold %s", p.Image, p.Command[0])
		}
		args = slices.Concat(p.Command[1:], args)
	}
	cmd := exec.Command(harness.Binary(t, p.binary()))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, p.localize(p.node.resolve(t, arg)))
	}
	cmd.Dir = filepath.Join(p.root, p.WorkingDir)
	harness.Must(t, os.MkdirAll(cmd.Dir, 0o700))
	cmd.Env = []string{"TMPDIR=" + filepath.Join(p.root, "tmp")}
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		cmd.Env = append(cmd.Env, name+"="+p.localize(p.env[name]))
	}
	return cmd
}

var absolutePath = regexp.MustCompile(`(^|[\s"'=:\[])(/[\w.-]+)+`)

// localize moves the paths in a text that lie in a mount to the pod's root.
func (p *pod) localize(text string) string {
	text = strings.NewReplacer(exampleIssuer, p.node.issuer, exampleTracker, p.node.issuer, exampleLogin, loginURL(p.node.loginAddr),
		exampleInternal, "http://"+p.node.internalAddr, "http://"+release+"-login:8084", "http://"+p.node.internalAddr).Replace(text)
	return absolutePath.ReplaceAllStringFunc(text, func(match string) string {
		start := strings.Index(match, "/")
		for _, mount := range p.VolumeMounts {
			if strings.HasPrefix(match[start:]+"/", mount.MountPath+"/") {
				return match[:start] + p.root + match[start:]
			}
		}
		return match
	})
}

// start runs a server's pod, and returns once it has passed its three probes.
func (n *node) start(t testing.TB, admitted harness.JSON) *pod {
	t.Helper()
	p := n.schedule(t, admitted)
	cmd := p.command(t)
	p.bindToLoopback(t, cmd.Args[slices.Index(cmd.Args, "-c")+1])
	p.Process = testbed.StartProcess(t, cmd)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s:\n%s", p.Metadata.Name, p.Output())
		}
	})
	p.Await(t, "the startup probe", func() bool { return p.passes(t, p.StartupProbe) })
	p.Await(t, "the readiness probe", func() bool { return p.passes(t, p.ReadinessProbe) })
	if !p.passes(t, p.LivenessProbe) {
		t.Fatalf("%s failed its liveness probe", p.Metadata.Name)
	}
	n.running = append(n.running, p)
	return p
}

func (p *pod) passes(t testing.TB, probe *probe) bool {
	t.Helper()
	if probe == nil || probe.HTTPGet == nil {
		t.Fatalf("%s lacks an HTTP probe", p.Metadata.Name)
	}
	get := probe.HTTPGet
	url := fmt.Sprintf("%s://%s%s", strings.ToLower(get.Scheme), p.addr(t, get.Port.Text()), get.Path)
	return harness.Get(nil, url).Status == http.StatusOK
}
