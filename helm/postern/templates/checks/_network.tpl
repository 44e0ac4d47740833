{{- define "postern.check.routes" }}
{{- $ingress := .root.Values.ingress }}{{ $gateway := .root.Values.gateway }}
{{- if and $ingress.enabled $gateway.enabled }}
  ingress and gateway are both enabled; choose one
{{- end }}
{{- $owners := dict }}
{{- range $server := .servers }}
{{- range $listener := .listeners }}
  {{- if and .url .catalogUrl (ne .url .catalogUrl) }}
    {{ .key }}.url is {{ .url }} in the values and {{ .catalogUrl }} in the catalog; remove it from the values
  {{- end }}
  {{- if .url }}
    {{- $place := print .host (first .paths).path }}
    {{- with get $owners $place }}
      {{ . }}.url and {{ $listener.key }}.url are the same; give each its own path
    {{- end }}
    {{- $_ := set $owners $place .key }}
  {{- end }}
  {{- if not .route.enabled }}
  {{- else if not (or $ingress.enabled $gateway.enabled) }}
    {{- /* The others' routes are on by default, so only this one has been asked for. */}}
    {{- if eq $server.name "write" }}
      {{ .key }}.route is enabled, but nothing would serve it; set ingress.enabled or gateway.enabled
    {{- end }}
  {{- else if not .url }}
    the route needs a URL that the chart can see; set {{ .key }}.url in the values to the catalog's
  {{- else if or (not (hasPrefix "https://" .url)) (not (regexMatch `^([a-z0-9][-a-z0-9]*\.)*[a-z][-a-z0-9]*$` .host)) }}
    {{ .key }}.url is {{ .url }}, which no route can serve; use https and a DNS name
  {{- else if and $gateway.enabled (not (or .route.parentRefs $gateway.parentRefs)) }}
    a route has no Gateway to attach to; set gateway.parentRefs, such as [{name: public}]
  {{- else if and $gateway.enabled (or .route.className .route.tlsSecret) }}
    {{ .key }}.route has a className or tlsSecret, which are for an Ingress; remove it, or use ingress.enabled
  {{- else if and .route.timeoutSeconds (not (and $gateway.enabled $gateway.timeouts)) }}
    {{ .key }}.route.timeoutSeconds needs gateway.enabled and gateway.timeouts; for an Ingress, set its controller's annotation
  {{- else if and $ingress.enabled .route.parentRefs }}
    {{ .key }}.route.parentRefs is for a Gateway; remove it, or use gateway.enabled
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The ports and certificates of the values are those of the catalog. */}}
{{- define "postern.check.listeners" }}
{{- $server := .server }}{{ $name := .server.name }}
{{- $usual := get (dict "read" (dict "mcp" ":8080" "admin" ":9080") "write" (dict "mcp" ":8081" "admin" ":9081" "approvals" ":8082") "login" (dict "login" ":8083" "internal" ":8084" "admin" ":9083")) $name }}
{{- $addresses := list (list "admin" (print $name ".admin") $server.section.admin) }}
{{- $certified := false }}
{{- range $server.listeners }}
  {{- $addresses = append $addresses (list .name (print .key ".listen") .section.listen) }}
  {{- if .section.tls }}{{ $certified = true }}{{ end }}
  {{- if and $.seen $server.section (not .section) }}
    the values set {{ .key }}, but the catalog has no such section; add it there, or remove it here
  {{- end }}
{{- end }}
{{- $internal := include "postern.map" $server.section.internal | fromJson }}
{{- if $server.internal }}
  {{- $addresses = append $addresses (list "internal" "login.internal.listen" $internal.listen) }}
  {{- if $internal.tls }}{{ $certified = true }}{{ end }}
{{- else if eq $name "login" }}
  {{- range list "read" "write" }}
    {{- if (include "postern.map" (get $.catalog .) | fromJson).accounts_secret }}
      the login's public route would give people's tokens to whoever has an accounts_secret; add `internal: {url: "http://{{ $server.fullname }}:{{ int ($server.values.ports.internal | default 8084) }}"}` to the catalog's `login`
    {{- end }}
  {{- end }}
{{- end }}

{{- $taken := dict }}
{{- range $addresses }}
  {{- $portName := index . 0 }}{{ $key := index . 1 }}
  {{- $port := get $server.values.ports $portName | int | toString }}
  {{- with get $taken $port }}
    {{ $name }}.ports.{{ . }} and {{ $name }}.ports.{{ $portName }} are both {{ $port }}; give each its own
  {{- end }}
  {{- $_ := set $taken $port $portName }}
  {{- $address := include "postern.setting" (list $server (index . 2 | default (get $usual $portName))) }}
  {{- if not (and $server.section $address) }}
  {{- else if not (hasSuffix (print ":" $port) $address) }}
    the catalog's {{ $key }} is {{ $address }}, but {{ $name }}.ports.{{ $portName }} is {{ $port }}; make them agree
  {{- else if regexMatch `^(localhost|127\.[.0-9]+|\[::1\]):` $address }}
    the catalog's {{ $key }} is {{ $address }}, which nothing outside the pod can reach; write ":{{ $port }}"
  {{- end }}
{{- end }}

{{- if and $server.section $server.values.tlsSecret (not $certified) }}
  {{ $name }}.tlsSecret is not in use; add `tls: {cert: /etc/postern/tls/tls.crt, key: /etc/postern/tls/tls.key}` to the catalog's `{{ $name }}`
{{- end }}
{{- if and (not $server.values.tlsSecret) (contains "/etc/postern/tls/" (toJson $server.section)) }}
  the catalog's `{{ $name }}` reads /etc/postern/tls, which is not mounted; set {{ $name }}.tlsSecret
{{- end }}
{{- end }}

{{/* A policy that drops a database's packets shows only as timeouts. */}}
{{- define "postern.check.egress" }}
{{- $name := .server.name }}{{ $policy := .server.values.networkPolicy }}
{{- if and $policy.enabled (not $policy.egress) }}
  {{- $needs := ternary (list "Redis") list (ne $name "read") }}
  {{- range $service, $_ := .catalog.services }}
    {{- if and (kindIs "map" .) (has .type (list "postgres" "mysql")) (get . $name) }}
      {{- $needs = append $needs (print "the database of " $service) }}
    {{- end }}
  {{- end }}
  {{- with $needs }}
    the {{ $name }} server could not reach {{ join " or " . }}; add a rule to {{ $name }}.networkPolicy.egress, such as {to: [{ipBlock: {cidr: 10.0.5.0/24}}], ports: [{port: 5432}]}
  {{- end }}
{{- end }}
{{- end }}
