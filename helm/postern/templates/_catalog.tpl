{{/*
What the chart learns from the catalog. It only reads: the pods get the text as
written, since Helm would reorder its keys and retype its values.
*/}}

{{/* The catalog as JSON, with the services of the files that it includes, and their `folders`. Empty for an existing ConfigMap. */}}
{{- define "postern.catalog" -}}
{{- $catalog := .Values.catalog.text | fromYaml | default dict -}}
{{- $services := include "postern.map" $catalog.services | fromJson -}}
{{- $folders := dict -}}
{{- range ternary $catalog.include list (kindIs "slice" $catalog.include) -}}
  {{- range $file := include "postern.matches" (list $ .) | splitList "\n" | compact -}}
    {{- range $name, $service := include "postern.map" (get $.Values.catalog.files $file | fromYaml).services | fromJson -}}
      {{- $_ := set $services $name $service }}{{ $_ := set $folders $name (dir $file) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- set (set $catalog "services" $services) "folders" $folders | toJson -}}
{{- end -}}

{{/* A map as JSON. Anything else becomes an empty one, and is the server's to report. */}}
{{- define "postern.map" -}}
{{- if kindIs "map" . }}{{ toJson . }}{{ else }}{}{{ end -}}
{{- end -}}

{{/* A setting's value for a server, if it is written in place or in extraEnv. */}}
{{- define "postern.setting" -}}
{{- $setting := last . -}}
{{- $value := "" -}}
{{- if kindIs "string" $setting -}}
  {{- $value = $setting -}}
{{- else if kindIs "map" $setting -}}
  {{- range (first .).values.extraEnv -}}
    {{- if eq .name (toString $setting.env) }}{{ $value = .value | default "" | toString }}{{ end -}}
  {{- end -}}
  {{- /* Kubernetes expands $(NAME) later. */ -}}
  {{- if contains "$(" $value }}{{ $value = "" }}{{ end -}}
{{- end -}}
{{- trim $value -}}
{{- end -}}

{{/* A duration in whole seconds, rounded up. Only the date functions parse one. */}}
{{- define "postern.seconds" -}}
{{- toDate "2006-01-02Z07" "1970-01-01Z" | dateModify (toString .) | dateModify "999ms" | unixEpoch -}}
{{- end -}}

{{/*
How many effects and undos a write tool may send, from the catalog's services, the name of its own, and the
tool. It is 1 unless the tool has an undo, or changes two things. Then each request counts, to be on the safe side.
*/}}
{{- define "postern.attempts" -}}
{{- $services := index . 0 }}{{ $own := index . 1 }}{{ $tool := index . 2 -}}
{{- $changed := dict }}{{ $requests := 0 }}{{ $undos := 0 -}}
{{- range $i, $step := ternary $tool.steps (list $tool) (kindIs "slice" $tool.steps) -}}
  {{- $step = include "postern.map" $step | fromJson -}}
  {{- $name := toString ($step.service | default $own) -}}
  {{- /* Not through postern.map, which would copy a whole service for each of its steps. */ -}}
  {{- $type := "" }}{{ if kindIs "map" (get $services $name) }}{{ $type = toString (get $services $name).type }}{{ end -}}
  {{- $http := include "postern.map" $step.http | fromJson }}{{ $mcp := include "postern.map" $step.mcp | fromJson -}}
  {{- $safe := list (toString $step.safe) (toString $http.safe) (toString $mcp.safe) -}}
  {{- $sends := not (has (upper (toString ($http.method | default "GET"))) (list "GET" "HEAD")) -}}
  {{- $states := and $step.sql (not (regexMatch `(?i)^\s*select\b` (toString $step.sql))) -}}
  {{- if not $step.fail_if }}{{ $requests = add1 $requests }}{{ end -}}
  {{- if $step.undo }}{{ $undos = add1 $undos }}{{ end -}}
  {{- if and (or $sends $states $step.go (and $step.mcp (has "false" $safe))) (not (has "true" $safe)) -}}
    {{- $login := printf "%s.%v" $name ($step.credential | default $tool.credential) -}}
    {{- $_ := set $changed (ternary (toString $i) $login (has $type (list "http" "mcp"))) true -}}
  {{- end -}}
{{- end -}}
{{- if or $undos (gt (len $changed) 1) }}{{ add $requests $undos }}{{ else }}1{{ end -}}
{{- end -}}

{{/*
The longest that a server takes to stop, as in docs/reference/operations.md, from the
root, the server and the catalog. What the chart cannot see counts as the most
that a catalog may set: a pod exits once it has drained, so that costs nothing.
*/}}
{{- define "postern.stopSeconds" -}}
{{- $root := index . 0 }}{{ $server := index . 1 }}{{ $catalog := index . 2 -}}
{{- $timeout := 10 -}}
{{- /* A write may take its timeout for each effect and undo, and twice more with a preview. */ -}}
{{- $attempts := 1 }}{{ $previews := 0 -}}
{{- range $name, $service := $catalog.services -}}
  {{- $service = include "postern.map" $service | fromJson -}}
  {{- $defaults := get (include "postern.map" $service.defaults | fromJson) $server.name -}}
  {{- range append (include "postern.map" (get $service $server.name) | fromJson | values) $defaults -}}
    {{- if kindIs "map" . -}}
      {{- $timeout = max $timeout (include "postern.seconds" .timeout) -}}
      {{- if .preview }}{{ $previews = 2 }}{{ end -}}
      {{- $tool := merge (deepCopy .) (pick (include "postern.map" $defaults | fromJson) "credential") -}}
      {{- $attempts = max $attempts (include "postern.attempts" (list $catalog.services $name $tool)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $wait := include "postern.seconds" (dig "wait" "5s" $server.section) | int -}}
{{- if regexMatch `"(/|\.\./)` (toJson $catalog.include) }}{{ $timeout = 3600 }}{{ $previews = 2 }}{{ end -}}
{{- if not $root.Values.catalog.text }}{{ $timeout = 3600 }}{{ $previews = 2 }}{{ $wait = 60 }}{{ end -}}
{{- $drain := add $timeout 10 -}}
{{- /* After its calls, the write server waits for the pages and for the chain. */ -}}
{{- if eq $server.name "write" }}{{ $drain = add (mul (add $attempts $previews) $timeout) (mul 3 $wait) 20 10 5 }}{{ end -}}
{{- if eq $server.name "login" }}{{ $drain = 60 }}{{ end -}}
{{- $closing := 10 -}}
{{- add $server.values.preStopSeconds $drain $closing -}}
{{- end -}}

{{/* A path's key in the ConfigMap, which allows no slash. */}}
{{- define "postern.fileKey" -}}
{{- replace "/" "__" . -}}
{{- end -}}
