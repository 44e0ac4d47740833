{{/* Each path and variable that a server's part of the catalog names is there in its pod. */}}
{{- define "postern.check.files" }}
{{- $root := .root }}{{ $name := .server.name }}{{ $values := .server.values }}
{{- $named := dict }}
{{- include "postern.named.sections" (list $named .catalog $name) }}
{{- include "postern.named.services" (list $named $root .catalog .server) }}
{{- $mounts := include "postern.mounts" .server | fromJsonArray }}

{{- if kindIs "slice" .catalog.include }}
  {{- range .catalog.include }}
    {{- $pattern := include "postern.inPod" (list "." .) }}
    {{- $found := or (include "postern.matches" (list $root .)) (include "postern.within" (list $mounts $pattern)) }}
    {{- /* A pattern may gather mounts that lie below its last plain folder. */}}
    {{- with regexFind `^[^*?[]*[*?[]` $pattern }}
      {{- $folder := dir . }}
      {{- range $mounts }}{{ if include "postern.within" (list (list $folder) .) }}{{ $found = true }}{{ end }}{{ end }}
    {{- end }}
    {{- if not $found }}
      the catalog includes {{ . }}, which the {{ $name }} pod would lack; give each such file in catalog.files, or mount it with {{ $name }}.extraVolumeMounts
    {{- end }}
  {{- end }}
{{- end }}

{{- $secret := dict }}
{{- if and $root.Values.strict $values.existingSecret }}{{ $secret = lookup "v1" "Secret" $root.Release.Namespace $values.existingSecret }}{{ end }}
{{- range $place, $thing := $named }}
  {{- $key := .env }}
  {{- if .path }}
    {{- $path := include "postern.inPod" (list .dir .path) }}
    {{- $found := include "postern.within" (list $mounts $path) }}
    {{- range $file, $_ := $root.Values.catalog.files }}
      {{- if include "postern.within" (list (list $path) (include "postern.inPod" (list "." $file))) }}{{ $found = true }}{{ end }}
    {{- end }}
    {{- if .folder }}
      {{- range $mounts }}{{ if include "postern.within" (list (list $path) .) }}{{ $found = true }}{{ end }}{{ end }}
    {{- end }}
    {{- if $found }}
    {{- else if eq (dir $path) "/etc/postern/secrets" }}
      {{- $key = base $path }}
      {{- if not $values.existingSecret }}
        the catalog's {{ $place }} is in /etc/postern/secrets, which is not mounted; set {{ $name }}.existingSecret
      {{- end }}
    {{- else if regexMatch "^/etc/postern/(tls/tls\\.(crt|key)|pauses/pauses\\.yaml)$" $path | and (hasPrefix (print $name ".") $place) }}
      {{- /* The checks of tlsSecret and pausesConfigMap report these. */}}
    {{- else if .data }}
      the catalog's {{ $place }} is {{ .path }}, which the {{ $name }} pod would lack; mount it with {{ $name }}.extraVolumeMounts, or list it in {{ $name }}.extraPaths if the image has it
    {{- else }}
      the catalog's {{ $place }} is in {{ .path }}, which the pod would lack; put it in {{ $name }}.existingSecret and write {file: /etc/postern/secrets/{{ base $path }}}, or see {{ $name }}.extraVolumeMounts and extraPaths
    {{- end }}
  {{- else if .command }}
    {{- if and $root.Values.strict (not $values.image) (not (include "postern.within" (list $mounts .command))) }}
      the catalog's {{ $place }} runs a program that Postern's image lacks; build an image with both, and set {{ $name }}.image
    {{- end }}
  {{- else if $values.extraEnvFrom }}
    {{- $key = "" }}
  {{- else }}
    {{- range $values.extraEnv }}{{ if eq .name $thing.env }}{{ $key = "" }}{{ end }}{{ end }}
    {{- if and $key (not $values.existingSecret) (not .optional) }}
      nothing gives the {{ $name }} server its {{ $key }}; set {{ $name }}.existingSecret to a Secret with that key
    {{- end }}
  {{- end }}
  {{- if and $key $secret (not (get ($secret.data | default dict) $key | b64dec | trim)) }}
    the Secret {{ $values.existingSecret }} has no value for {{ $key }}; fill it in, and apply it again
  {{- end }}
{{- end }}
{{- end }}

{{/* The folders and files of a server's pod that the chart cannot see into, as a JSON list. */}}
{{- define "postern.mounts" -}}
{{- $mounts := concat (list "/etc/ssl/certs") (.values.extraPaths | default list) -}}
{{- range .values.extraVolumeMounts }}{{ $mounts = append $mounts .mountPath }}{{ end -}}
{{- if .values.tlsSecret }}{{ $mounts = append $mounts "/etc/postern/tls" }}{{ end -}}
{{- if .values.pausesConfigMap }}{{ $mounts = append $mounts "/etc/postern/pauses" }}{{ end -}}
{{- if .claim }}{{ $mounts = append $mounts "/var/lib/postern" }}{{ end -}}
{{- /* A sidecar may fill it. */ -}}
{{- if .values.sidecars }}{{ $mounts = append $mounts "/tmp" }}{{ end -}}
{{- toJson $mounts -}}
{{- end -}}

{{/* A path as the pod has it, from the folder of the catalog's file that holds it, and the path. */}}
{{- define "postern.inPod" -}}
{{- $path := toString (last .) | trim -}}
{{- ternary $path (print "/etc/postern/catalog/" (first .) "/" $path) (isAbs $path) | clean -}}
{{- end -}}

{{/* Prints something if a path is one of a list of folders, or lies in one. */}}
{{- define "postern.within" -}}
{{- $path := print (last .) "/" -}}
{{- range first . }}{{ if hasPrefix (print (clean . | trimSuffix "/") "/") $path }}yes{{ end }}{{ end -}}
{{- end -}}

{{/* A line for each of catalog.files that a pattern of `include` matches, from the root and the pattern. */}}
{{- define "postern.matches" -}}
{{- $pattern := include "postern.inPod" (list "." (last .)) | regexQuoteMeta | replace `\*` "[^/]*" | replace `\?` "[^/]" -}}
{{- $pattern = regexReplaceAll `\\\[(?:\\(\^))?([-\w]+)\\\]` $pattern "[${1}${2}]" -}}
{{- range $file, $_ := (first .).Values.catalog.files -}}
  {{- if regexMatch (print "^" $pattern "$") (include "postern.inPod" (list "." $file)) }}{{ println $file }}{{ end -}}
{{- end -}}
{{- end -}}
