{{- define "postern.check.pod" }}
{{- $name := .server.name }}{{ $values := .server.values }}{{ $image := .root.Values.image }}
{{- if not (or $values.image (and $image.registry $image.tag)) }}
  no image is published; build and push the Dockerfile's target postern-{{ $name }}, then set image.registry and image.tag, or {{ $name }}.image
{{- end }}
{{- if and (not $values.serviceAccount.create) (not $values.serviceAccount.name) }}
  {{ $name }}.serviceAccount.create is false; name the existing account in {{ $name }}.serviceAccount.name
{{- end }}
{{- with $values.terminationGracePeriodSeconds }}
  {{- /* Without the catalog, only its owner knows the longest call. */}}
  {{- $least := ternary $.server.stopSeconds (add1 $values.preStopSeconds) $.seen | int }}
  {{- if lt (int .) $least }}
    {{ $name }}.terminationGracePeriodSeconds would cut calls off; make it at least {{ $least }}, or 0 to have it worked out
  {{- end }}
{{- end }}
{{- range $label, $_ := .server.selector }}
  {{- if or (hasKey $values.podLabels $label) (hasKey $.root.Values.commonLabels $label) }}
    the label {{ $label }} keeps the servers apart; remove it from podLabels and commonLabels
  {{- end }}
{{- end }}
{{- $volumes := list "catalog" "secrets" "tls" "data" "tmp" }}
{{- if $values.pausesConfigMap }}
  {{- $volumes = append $volumes "pauses" }}
  {{- if and .server.section (not .server.section.pauses) }}
    read.pausesConfigMap is not in use; add `pauses: /etc/postern/pauses/pauses.yaml` to the catalog's `read`
  {{- end }}
{{- else if and (contains "/etc/postern/pauses/" (toJson .server.section)) (not (contains "/etc/postern/pauses" (toJson $values.extraVolumeMounts))) }}
  the catalog's `{{ $name }}` reads /etc/postern/pauses, which is not mounted; set read.pausesConfigMap
{{- end }}
{{- range $values.extraVolumes }}
  {{- if has .name $volumes }}
    the volume name {{ .name }} is taken; choose another in {{ $name }}.extraVolumes
  {{- end }}
  {{- $volumes = append $volumes .name }}
{{- end }}
{{- range $values.extraVolumeMounts }}
  {{- if not (has .name $volumes) }}
    {{ $name }}.extraVolumeMounts names no volume {{ .name }}; add it to {{ $name }}.extraVolumes
  {{- end }}
{{- end }}
{{- end }}

{{- define "postern.check.scale" }}
{{- $name := .server.name }}{{ $values := .server.values }}
{{- if and $values.disruptionBudget.enabled (has (toString $values.disruptionBudget.maxUnavailable) (list "0" "0%")) }}
  {{ $name }}.disruptionBudget.maxUnavailable of 0 blocks every drain of a node; make it 1 or more
{{- end }}
{{- if dig "autoscaling" "enabled" false $values }}
  {{- if gt (int $values.autoscaling.minReplicas) (int $values.autoscaling.maxReplicas) }}
    {{ $name }}.autoscaling.minReplicas is above maxReplicas; lower the one or raise the other
  {{- end }}
  {{- $resources := $values.resources | default dict }}
  {{- if not (or (dig "requests" "cpu" "" $resources) (dig "limits" "cpu" "" $resources)) }}
    {{ $name }}.autoscaling measures against the CPU request; set {{ $name }}.resources.requests.cpu
  {{- end }}
{{- end }}
{{- end }}

{{- define "postern.check.chain" }}
{{- if eq .server.name "write" }}
  {{- $store := include "postern.setting" (list .server (include "postern.map" .server.section.audit | fromJson).store) }}
  {{- $sqlite := hasPrefix "sqlite:" $store }}
  {{- if and (or $sqlite .server.claim) (gt (int .server.values.replicas) 1) }}
    a chain on SQLite takes one write replica; set write.replicas=1, or move the chain to PostgreSQL and leave write.persistence off
  {{- end }}
  {{- if and $sqlite (not .server.claim) }}
    a chain on SQLite would be lost with its pod; set write.persistence.enabled=true
  {{- end }}
  {{- if and $sqlite (ne (trimPrefix "sqlite:" $store | dir) "/var/lib/postern") }}
    the SQLite chain must lie at the top of its volume; make write.audit.store sqlite:/var/lib/postern/audit.db
  {{- end }}
  {{- if and .server.values.persistence.existingClaim (not .server.claim) }}
    write.persistence.existingClaim is not in use; set write.persistence.enabled=true, or remove it
  {{- end }}
{{- end }}
{{- end }}
