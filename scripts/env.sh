# shellcheck shell=bash disable=SC2034
# Shared by the scripts beside it. Source it to run `go test` with the tools
# that `make test` installed.

modules=(. e2e examples/host)
node_version=24
linter_version=2.12.2
kubernetes_version=1.34.3
helm_version=4.2.0
etcd_version=3.4.16
toolbox_version=1.12.0
postgres_version=18
mysql_version=9
gitea_version=1.25.5

# Outside the repository, so that its clones share one copy.
tools=${POSTERN_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/postern-tools}
node_prefix=$tools/nodejs-$node_version
linter_prefix=$tools/golangci-lint-$linter_version
kubernetes_prefix=$tools/kubernetes-$kubernetes_version
toolbox_prefix=$tools/toolbox-$toolbox_version
# Root's tests run a server as nobody, who cannot enter root's home.
servers=$tools
((EUID)) || servers=${POSTERN_TOOLS:-/opt/postern-tools}
postgres_prefix=$servers/postgresql-$postgres_version
mysql_prefix=$servers/mysql-$mysql_version
gitea_prefix=$tools/gitea-$gitea_version

export PATH=$node_prefix/bin:$linter_prefix/bin:$kubernetes_prefix/bin:$PATH:$gitea_prefix/bin
export CGO_ENABLED=0

have() { command -v "$1" >/dev/null; }

have_node() {
  have node && have npm && (($(node -p 'process.versions.node.split(".")[0]') >= node_version))
}
