{{- with $values := .Values.auditExport }}
{{- if .enabled }}
{{- $name := print $.Release.Name "-audit-export" }}
{{- $labels := include "postern.labels" (list $ "audit-export") | fromJson }}
{{- $selector := include "postern.selector" (list $ "audit-export") | fromJson }}
{{- if not .existingSecret }}{{ fail "auditExport.existingSecret must name a Secret that has write.audit.store with the auditor's login" }}{{ end }}
{{- if $.Values.write.persistence.enabled }}{{ fail "auditExport needs a chain on PostgreSQL, since only the write server's pod can read one on SQLite" }}{{ end }}
{{- range $server := list "read" "write" "login" }}
{{- if eq (get $.Values $server).existingSecret $values.existingSecret }}{{ fail (printf "auditExport and %s name the same Secret; give auditExport its own, with the auditor's login alone" $server) }}{{ end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "postern.metadata" (list $ $name $labels dict) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "postern.metadata" (list $ $name $labels (dict "helm.sh/resource-policy" "keep")) }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
{{ include "postern.metadata" (list $ $name $labels dict) }}
spec:
  # A second pod would print each record again.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
      annotations: {{- toYaml .podAnnotations | nindent 8 }}
    spec:
      {{- include "postern.pod" (list $ (dict "account" $name "values" $.Values.write)) | nindent 6 }}
      containers:
        - name: postern
          image: {{ .image | default (printf "%s/postern:%s" (trimSuffix "/" $.Values.image.registry) $.Values.image.tag) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [audit, export, -c, /etc/postern/catalog/postern.yaml, --follow, --cursor, /var/lib/postern/cursor]
          securityContext: {{- include "postern.securityContext" $ | nindent 12 }}
          envFrom: [{secretRef: {name: {{ quote .existingSecret }}}}]
          resources: {{- toYaml .resources | nindent 12 }}
          volumeMounts:
            - {name: catalog, mountPath: /etc/postern/catalog, readOnly: true}
            - {name: secrets, mountPath: /etc/postern/secrets, readOnly: true}
            - {name: cursor, mountPath: /var/lib/postern}
      volumes:
        {{- include "postern.catalogVolume" $ | nindent 8 }}
        - name: secrets
          secret: {secretName: {{ quote .existingSecret }}}
        - name: cursor
          persistentVolumeClaim: {claimName: {{ quote $name }}}
{{- if $.Values.write.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "postern.metadata" (list $ $name $labels dict) }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- with .egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
