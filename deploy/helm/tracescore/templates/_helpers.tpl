{{/* Short enough for the suffixes that this chart and the StatefulSet controller add. */}}
{{- define "tracescore.name" -}}
{{- ternary .Release.Name (printf "%s-tracescore" .Release.Name) (contains "tracescore" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "tracescore.selector" -}}
app.kubernetes.io/name: tracescore
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tracescore.labels" -}}
{{ include "tracescore.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Empty when the built-in manifest is used. */}}
{{- define "tracescore.manifestsConfigMap" -}}
{{- if .Values.manifests -}}
{{ include "tracescore.name" . }}-manifests
{{- else -}}
{{ .Values.existingManifestsConfigMap }}
{{- end -}}
{{- end -}}

{{/* The refusals that need more explanation than the values schema can give. */}}
{{- define "tracescore.validate" -}}
{{- if not .Values.image.repository -}}
  {{- fail "set image.repository: no image is published, so build deploy/Dockerfile and push it to your registry" -}}
{{- end -}}
{{- if .Values.cluster.enabled -}}
  {{- if not (and .Values.config.kafka .Values.cluster.databaseSecret.name) -}}
    {{- fail "cluster mode needs config.kafka and cluster.databaseSecret.name (see docs/cluster.md)" -}}
  {{- end -}}
  {{- if kindIs "string" (dig "sasl" "password" nil .Values.config.kafka) -}}
    {{- fail "config.kafka.sasl.password would be readable in a ConfigMap: put it in a Secret, and write {env: NAME} or {file: PATH}" -}}
  {{- end -}}
{{- else if .Values.config.kafka -}}
  {{- fail "config.kafka needs cluster.enabled=true" -}}
{{- else if and (gt (int .Values.replicas) 1) (not .Values.routedByTraceId) -}}
  {{- fail "more than one replica would split runs between them: route spans and logs by trace id (see docs/deploy.md), then set routedByTraceId=true; or use cluster mode" -}}
{{- end -}}
{{- if and .Values.manifests .Values.existingManifestsConfigMap -}}
  {{- fail "give manifests or existingManifestsConfigMap, not both" -}}
{{- end -}}
{{- range $key := list "grpc" "http" "admin" "data_dir" "manifests" -}}
  {{- if hasKey $.Values.config $key -}}
    {{- fail (printf "remove config.%s: the chart sets it" $key) -}}
  {{- end -}}
{{- end -}}
{{- range $key := list "token" "admin_token" "database_url" -}}
  {{- if and (get $.Values.config $key) (not (kindIs "map" (get $.Values.config $key))) -}}
    {{- fail (printf "config.%s would be readable in a ConfigMap: put it in a Secret, and write {env: NAME} or {file: PATH}" $key) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
