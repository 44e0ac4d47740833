{{/*
What a server's part of the catalog names outside itself. Each of these prints
nothing, and adds to the map that it is given first: by place, {env}, {command},
or {path, dir}, with `data` for a database or a folder of files.
*/}}

{{/* From the map, a place, the folder of its file, and a value with settings at any depth. */}}
{{- define "postern.named" -}}
{{- $named := index . 0 }}{{ $place := index . 1 }}{{ $dir := index . 2 }}{{ $value := index . 3 -}}
{{- if kindIs "slice" $value -}}
  {{- range $i, $_ := $value }}{{ include "postern.named" (list $named (printf "%s[%d]" $place $i) $dir .) }}{{ end -}}
{{- else if not (kindIs "map" $value) -}}
  {{- if and (kindIs "string" $value) (regexMatch `\.tls\.(cert|key|ca)$|^read\.pauses$` $place) (not (contains "-----BEGIN" (toString $value))) -}}
    {{- $_ := set $named $place (dict "path" $value "dir" $dir "data" (eq $place "read.pauses")) -}}
  {{- end -}}
{{- else if regexMatch `^(auth|login)\..*\.(parameters|require|claims)$` $place -}}
{{- else if and (kindIs "string" $value.file) (not (regexMatch `\.(headers|env)$` $place)) -}}
  {{- $_ := set $named $place (dict "path" $value.file "dir" $dir) -}}
{{- else if and (kindIs "string" $value.env) (not (regexMatch `\.(headers|env)$` $place)) -}}
  {{- /* An image sets these two. */ -}}
  {{- if not (has $value.env (list "PATH" "HOME")) }}{{ $_ := set $named $place (dict "env" $value.env "optional" (hasPrefix "services." $place)) }}{{ end -}}
{{- else -}}
  {{- range $key, $_ := $value }}{{ include "postern.named" (list $named (print $place "." $key) $dir .) }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* From the map, the catalog and a server's name. */}}
{{- define "postern.named.sections" -}}
{{- $named := index . 0 }}{{ $catalog := index . 1 }}{{ $name := index . 2 -}}
{{- $others := list "auth" "login.url" "login.internal.url" -}}
{{- if eq $name "login" }}{{ $others = list "read.url" "write.url" "write.approvals.url" "write.approvals.client" "read.accounts_secret" "write.accounts_secret" }}{{ end -}}
{{- range append $others $name -}}
  {{- include "postern.named" (list $named . "." (include "postern.at" (list $catalog .) | fromJson).value) -}}
{{- end -}}
{{- range $place := keys $named -}}
  {{- if and (hasPrefix "auth." $place) (hasSuffix (ternary ".write" ".read" (eq $name "read")) $place) }}{{ $_ := unset $named $place }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* From the map, the root, the catalog and a server. It takes only the credentials that the server's tools use. */}}
{{- define "postern.named.services" -}}
{{- $named := index . 0 }}{{ $root := index . 1 }}{{ $catalog := index . 2 }}{{ $server := index . 3 -}}
{{- $used := dict -}}
{{- range $name, $service := $catalog.services -}}
  {{- if and (kindIs "map" $service) (get $service $server.name) (or (not $root.Values.services) (has $name $root.Values.services)) -}}
    {{- $defaults := include "postern.map" (get (include "postern.map" $service.defaults | fromJson) $server.name) | fromJson -}}
    {{- range $tool := include "postern.map" (get $service $server.name) | fromJson -}}
      {{- if kindIs "map" $tool -}}
        {{- range $key, $_ := $defaults }}{{ if not (hasKey $tool $key) }}{{ $_ := set $tool $key . }}{{ end }}{{ end -}}
        {{- include "postern.used" (list $used $name $tool) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $credentials := $used -}}
  {{- $service := include "postern.map" (get $catalog.services $name) | fromJson -}}
  {{- $dir := get $catalog.folders $name | default "." }}{{ $place := print "services." $name -}}
  {{- include "postern.named" (list $named $place $dir (pick $service "url" "headers")) -}}
  {{- if and (kindIs "slice" $service.command) $service.command -}}
    {{- $_ := set $named (print $place ".command") (dict "command" (toString (first $service.command))) -}}
  {{- end -}}
  {{- range $credential, $login := include "postern.map" $service.credentials | fromJson -}}
    {{- if and (hasKey $credentials $credential) (kindIs "map" $login) -}}
      {{- $at := print $place ".credentials." $credential -}}
      {{- include "postern.named" (list $named $at $dir $login) -}}
      {{- with $key := get (dict "sqlite" "dsn" "files" "root") (toString $service.type) -}}
        {{- with include "postern.setting" (list $server (get $login $key)) -}}
          {{- $_ := set $named (print $at "." $key) (dict "path" . "dir" $dir "data" true "folder" (eq $key "root")) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Notes each credential that part of a tool names, from a map by service, the service in force, and that part. */}}
{{- define "postern.used" -}}
{{- $used := index . 0 }}{{ $service := index . 1 }}{{ $part := index . 2 -}}
{{- if kindIs "slice" $part -}}
  {{- range $part }}{{ include "postern.used" (list $used $service .) }}{{ end -}}
{{- else if kindIs "map" $part -}}
  {{- $service = toString ($part.service | default $service) -}}
  {{- with $part.credential }}{{ $_ := set $used $service (set (get $used $service | default dict) (toString .) true) }}{{ end -}}
  {{- range pick $part "steps" "preview" "undo" "settle" }}{{ include "postern.used" (list $used $service .) }}{{ end -}}
{{- end -}}
{{- end -}}
