{{/*
The settings of one section, from the catalog and the section's name, as JSON:
`secrets`, and `addresses`, which may hold a password. Each is by its place.
*/}}
{{- define "postern.settings" -}}
{{- $catalog := first . }}{{ $name := last . -}}
{{- $section := include "postern.map" (get $catalog $name) | fromJson -}}
{{- $found := dict "secrets" dict "addresses" dict -}}
{{- $paths := dict "addresses" (list "url" "redis" "redis.url" "audit.store")
      "secrets" (list "secret" "notify" "notify.url" "audit.signing_key" "redis.password" "redis.sentinel.password" "approvals.client.secret" "provider.client.secret" "proof_key" "accounts_secret") -}}
{{- range $kind, $_ := $paths -}}
  {{- range . -}}
    {{- $_ := set (get $found $kind) (print $name "." .) (include "postern.at" (list $section .) | fromJson).value -}}
  {{- end -}}
{{- end -}}
{{- range list "tls" "approvals.tls" "internal.tls" -}}
  {{- $_ := set $found.secrets (print $name "." . ".key") (include "postern.tls" (include "postern.at" (list $section .) | fromJson).value | fromJson).key -}}
{{- end -}}
{{- range $i, $_ := ternary $section.previous_secrets list (kindIs "slice" $section.previous_secrets) -}}
  {{- $_ := set $found.secrets (printf "%s.previous_secrets[%d]" $name $i) . -}}
{{- end -}}
{{- range $i, $_ := ternary $section.issuers list (kindIs "slice" $section.issuers) -}}
  {{- $place := printf "%s.issuers[%d].introspection.secret" $name $i -}}
  {{- $secret := (include "postern.at" (list . "introspection.secret") | fromJson).value -}}
  {{- $_ := set $found.secrets $place $secret -}}
  {{- range $side, $_ := pick (include "postern.map" $secret | fromJson) "read" "write" -}}
    {{- $_ := set $found.secrets (print $place "." $side) . -}}
  {{- end -}}
{{- end -}}
{{- range $id, $_ := include "postern.map" $section.clients | fromJson -}}
  {{- $_ := set $found.secrets (print $name ".clients." $id ".secret") (include "postern.map" . | fromJson).secret -}}
{{- end -}}
{{- range $account, $entry := include "postern.map" $section.accounts | fromJson -}}
  {{- range list "client.secret" "client.read.secret" "client.write.secret" -}}
    {{- $_ := set $found.secrets (print $name ".accounts." $account "." .) (include "postern.at" (list $entry .) | fromJson).value -}}
  {{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}

{{/* What lies at a dotted path, as the `value` of a JSON object. */}}
{{- define "postern.at" -}}
{{- $value := first . -}}
{{- range splitList "." (last .) }}{{ $value = get (include "postern.map" $value | fromJson) . }}{{ end -}}
{{- dict "value" $value | toJson -}}
{{- end -}}

{{/* No secret is in the catalog, which every pod mounts, even that of a server which this release does not run. */}}
{{- define "postern.check.secrets" }}
{{- range $name := list "auth" "read" "write" "login" }}
  {{- $found := include "postern.settings" (list $.catalog $name) | fromJson }}
  {{- $fix := printf "put it in %sexistingSecret and write {env: KEY}" (ternary "each server's " (print $name ".") (eq $name "auth")) }}
  {{- range $place, $_ := $found.secrets }}
    {{- if include "postern.written" (list $.root .) }}
      the catalog holds {{ $place }} itself, and a ConfigMap keeps no secret; {{ $fix }}
    {{- end }}
  {{- end }}
  {{- range $place, $_ := $found.addresses }}
    {{- if include "postern.hasPassword" (list $.root .) }}
      the catalog's {{ $place }} has a password, and a ConfigMap keeps no secret; {{ $fix }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $service, $_ := .catalog.services }}
  {{- range $credential, $_ := include "postern.map" (include "postern.map" . | fromJson).credentials | fromJson }}
    {{- $login := include "postern.map" . | fromJson }}
    {{- $_ := set $login "tls" (include "postern.tls" $login.tls | fromJson) }}
    {{- $written := or (include "postern.hasPassword" (list $.root $login.dsn)) (include "postern.written" (list $.root $login.bearer)) }}
    {{- range $kind, $key := dict "header" "value" "query" "value" "basic" "password" "client_credentials" "secret" "token_exchange" "secret" "tls" "key" }}
      {{- if include "postern.written" (list $.root (get (include "postern.map" (get $login $kind) | fromJson) $key)) }}{{ $written = true }}{{ end }}
    {{- end }}
    {{- if $written }}
      the catalog holds the secret of the credential {{ $credential }} of {{ $service }}, and a ConfigMap keeps no secret; put it in its server's existingSecret and write {env: KEY}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A `tls` section as JSON. Its key, if text other than PEM, is short for {file: PATH}. */}}
{{- define "postern.tls" -}}
{{- $tls := include "postern.map" . | fromJson -}}
{{- if and (kindIs "string" $tls.key) (not (contains "-----BEGIN" (toString $tls.key))) -}}
  {{- $_ := set $tls "key" (dict "file" $tls.key) -}}
{{- end -}}
{{- toJson $tls -}}
{{- end -}}

{{/* A setting's text, from the root and the setting, if the ConfigMap holds it: in place, or as one of its files. */}}
{{- define "postern.written" -}}
{{- $setting := index . 1 -}}
{{- if kindIs "map" $setting -}}
  {{- get ((first .).Values.catalog.files | default dict) (toString $setting.file | clean | trimPrefix "/etc/postern/catalog/") -}}
{{- else if $setting -}}
  {{- $setting -}}
{{- end -}}
{{- end -}}

{{/* Prints something if the ConfigMap holds an address with a password. */}}
{{- define "postern.hasPassword" -}}
{{- if regexMatch `^([\w+]+://)?[^:@/]*:[^@/][^@?]*@|(^|[ ?&])password *=` (include "postern.written" .) }}yes{{ end -}}
{{- end -}}
