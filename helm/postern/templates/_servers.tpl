{{/*
The enabled servers, as a JSON list that every template ranges over. Each has
  name, fullname, image, account, labels, selector
  values      its section of the values
  section     its section of the catalog, if the chart can see it
  listeners   what it serves to the outside; see postern.listener
  internal    the port of `login.internal`, if the catalog has that or cannot be seen
  claim       the volume claim of a SQLite chain, or ""
  stopSeconds how long it may take to stop
*/}}
{{- define "postern.servers" -}}
{{- $catalog := include "postern.catalog" . | fromJson -}}
{{- $servers := list -}}
{{- range $name := list "read" "write" "login" -}}
  {{- $values := get $.Values $name -}}
  {{- if $values.enabled -}}
    {{- $fullname := printf "%s-%s" $.Release.Name $name -}}
    {{- $section := include "postern.map" (get $catalog $name) | fromJson -}}
    {{- $server := dict "name" $name "fullname" $fullname "values" $values "section" $section "claim" ""
          "image" ($values.image | default (printf "%s/postern-%s:%s" (trimSuffix "/" $.Values.image.registry) $name $.Values.image.tag))
          "account" ($values.serviceAccount.name | default $fullname)
          "labels" (include "postern.labels" (list $ $name) | fromJson)
          "selector" (include "postern.selector" (list $ $name) | fromJson) -}}
    {{- if dig "persistence" "enabled" false $values -}}
      {{- $_ := set $server "claim" ($values.persistence.existingClaim | default $fullname) -}}
    {{- end -}}

    {{- $listeners := list (include "postern.listener" (list $server (ternary "login" "mcp" (eq $name "login")) $name $values $section) | fromJson) -}}
    {{- with $values.approvals -}}
      {{- if or $section.approvals .url .route.enabled -}}
        {{- $pages := include "postern.map" $section.approvals | fromJson -}}
        {{- $listeners = append $listeners (include "postern.listener" (list $server "approvals" "write.approvals" . $pages) | fromJson) -}}
      {{- end -}}
    {{- end -}}
    {{- $_ := set $server "listeners" $listeners -}}
    {{- if and (eq $name "login") (or $section.internal (not $.Values.catalog.text)) -}}
      {{- $_ := set $server "internal" ($values.ports.internal | default 8084) -}}
    {{- end -}}
    {{- $_ := set $server "stopSeconds" (include "postern.stopSeconds" (list $ $server $catalog) | int) -}}
    {{- $servers = append $servers $server -}}
  {{- end -}}
{{- end -}}
{{- toJson $servers -}}
{{- end -}}

{{/* One public listener. `key` is its place in the values and in the catalog alike. */}}
{{- define "postern.listener" -}}
{{- $server := index . 0 }}{{ $name := index . 1 }}{{ $key := index . 2 }}{{ $values := index . 3 }}{{ $section := index . 4 -}}
{{- $catalogUrl := include "postern.setting" (list $server $section.url) -}}
{{- $url := $values.url | default $catalogUrl -}}
{{- $host := regexReplaceAll "^[^/]*//([^/:]*).*$" $url "${1}" | lower -}}
{{- $path := regexReplaceAll "^[^/]*//[^/]*" $url "" | default "/" -}}
{{- $paths := list (dict "path" ($path | trimSuffix "/" | default "/") "exact" false) -}}
{{- if eq $name "mcp" -}}
  {{- $paths = list -}}
  {{- /* The server takes each path with a last slash and without. */ -}}
  {{- range $prefix := list "" "/.well-known/oauth-protected-resource" -}}
    {{- $bare := print $prefix (trimSuffix "/" $path) -}}
    {{- range compact (list $bare (print $bare "/")) -}}
      {{- $paths = append $paths (dict "path" . "exact" true) -}}
    {{- end -}}
  {{- end -}}
{{- else if and (eq $name "login") (ne $path "/") -}}
  {{- range list "oauth-authorization-server" "openid-configuration" -}}
    {{- $paths = append $paths (dict "path" (print "/.well-known/" . (trimSuffix "/" $path)) "exact" true) -}}
  {{- end -}}
{{- end -}}
{{- dict "name" $name "key" $key "port" (get $server.values.ports $name) "section" $section "route" $values.route
      "fullname" (ternary $server.fullname (printf "%s-%s" $server.fullname $name) (eq $key $server.name))
      "url" $url "catalogUrl" $catalogUrl "host" $host "paths" $paths
      "tls" (not (empty (ternary $section.tls $server.values.tlsSecret (not (empty $section)))))
    | toJson -}}
{{- end -}}

{{- define "postern.selector" -}}
{{- dict "app.kubernetes.io/name" "postern" "app.kubernetes.io/instance" (first .).Release.Name "app.kubernetes.io/component" (last .) | toJson -}}
{{- end -}}

{{- define "postern.labels" -}}
{{- $root := first . -}}
{{- $ours := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (printf "postern-%s" $root.Chart.Version | replace "+" "_") -}}
{{- merge (include "postern.selector" . | fromJson) $ours $root.Values.commonLabels | toJson -}}
{{- end -}}

{{/* An object's metadata, from the root, its name, its labels and its annotations. */}}
{{- define "postern.metadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- index . 2 | toYaml | nindent 4 }}
  {{- with index . 3 }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{- define "postern.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{/* What a server's pod and its test pod have in common, from the root and the server. */}}
{{- define "postern.pod" -}}
{{- $root := first . }}{{ $server := last . -}}
serviceAccountName: {{ $server.account | quote }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $server.values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "postern.catalogVolume" -}}
- name: catalog
  configMap:
    name: {{ $.Values.catalog.existingConfigMap | default (print $.Release.Name "-catalog") | quote }}
    {{- with $.Values.catalog.files }}
    items:
      - {key: postern.yaml, path: postern.yaml}
      {{- range $path, $_ := . }}
      - {key: {{ include "postern.fileKey" $path | quote }}, path: {{ quote $path }}}
      {{- end }}
    {{- end }}
{{- end -}}

{{/* The peers given, or else every pod in the cluster that is not Postern's. */}}
{{- define "postern.peers" -}}
{{- if . -}}
{{ toYaml . }}
{{- else -}}
- namespaceSelector: {}
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: NotIn, values: [postern]}
{{- end -}}
{{- end -}}
