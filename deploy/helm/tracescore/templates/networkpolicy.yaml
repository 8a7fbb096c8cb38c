{{- $values := .Values.networkPolicy -}}
{{- if $values.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tracescore.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tracescore.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tracescore.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $values.egress }}, Egress{{ end }}]
  {{- /* A rule with an empty `from` admits everybody, so it is left out instead. */}}
  ingress:
    {{- with $values.otlpFrom }}
    - ports: [{port: 14317}, {port: 14318}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with concat ($values.adminFrom | default list) ($values.rolloutsFrom | default list) }}
    - ports: [{port: 9464}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with $values.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
