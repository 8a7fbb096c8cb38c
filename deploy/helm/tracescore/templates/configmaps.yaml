apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tracescore.name" . }}-config
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tracescore.labels" . | nindent 4 }}
data:
  config.yaml: | {{- toYaml .Values.config | nindent 4 }}
{{- if .Values.manifests }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tracescore.manifestsConfigMap" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tracescore.labels" . | nindent 4 }}
data:
  {{- range $name, $manifest := .Values.manifests }}
  {{ trimSuffix ".yaml" $name }}.yaml: {{ ternary $manifest (toYaml $manifest) (kindIs "string" $manifest) | quote }}
  {{- end }}
{{- end }}
