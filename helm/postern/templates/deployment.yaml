{{- range $server := include "postern.servers" . | fromJsonArray }}
{{- $values := .values }}
{{- $annotations := deepCopy $values.podAnnotations }}
{{- if $.Values.catalog.text }}
{{- /* New pods try a new catalog, so a faulty one stalls the rollout and Helm reports it. */}}
{{- $_ := set $annotations "checksum/catalog" (toJson $.Values.catalog | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "postern.metadata" (list $ .fullname .labels dict) }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $values) }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  strategy:
    {{- if .claim }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- end }}
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict .selector $values.podLabels .labels | toYaml | nindent 8 }}
      annotations: {{- merge $annotations (dict "kubectl.kubernetes.io/default-container" "postern") | toYaml | nindent 8 }}
    spec:
      {{- include "postern.pod" (list $ .) | nindent 6 }}
      terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds | default .stopSeconds | int }}
      {{- with $values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml .selector | nindent 14 }}
        {{- end }}
      {{- with $values.sidecars }}
      initContainers:
        {{- range . }}
        {{- $usual := dict "restartPolicy" "Always" "securityContext" (include "postern.securityContext" $ | fromYaml) }}
        - {{ mergeOverwrite $usual . | toYaml | nindent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - name: postern
          image: {{ quote .image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [-c, /etc/postern/catalog/postern.yaml{{ with $.Values.services }}, --services, {{ join "," . | quote }}{{ end }}{{ with $values.logLevel }}, --log-level, {{ . }}{{ end }}]
          securityContext: {{- include "postern.securityContext" $ | nindent 12 }}
          {{- with $values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if or $values.existingSecret $values.extraEnvFrom }}
          envFrom:
            {{- with $values.existingSecret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
            {{- with $values.extraEnvFrom }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            {{- range .listeners }}
            - {name: {{ .name }}, containerPort: {{ int .port }}}
            {{- end }}
            {{- with .internal }}
            - {name: internal, containerPort: {{ int . }}}
            {{- end }}
            - {name: admin, containerPort: {{ int $values.ports.admin }}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- with $values.preStopSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ int . }}}
          {{- end }}
          {{- with $values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- /* Whole folders: a subPath mount never sees a change. */}}
          volumeMounts:
            - {name: catalog, mountPath: /etc/postern/catalog, readOnly: true}
            {{- if $values.existingSecret }}
            - {name: secrets, mountPath: /etc/postern/secrets, readOnly: true}
            {{- end }}
            {{- if $values.tlsSecret }}
            - {name: tls, mountPath: /etc/postern/tls, readOnly: true}
            {{- end }}
            {{- if $values.pausesConfigMap }}
            - {name: pauses, mountPath: /etc/postern/pauses, readOnly: true}
            {{- end }}
            {{- if .claim }}
            - {name: data, mountPath: /var/lib/postern}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "postern.catalogVolume" $ | nindent 8 }}
        {{- with $values.existingSecret }}
        - name: secrets
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $values.pausesConfigMap }}
        - name: pauses
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with .claim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
