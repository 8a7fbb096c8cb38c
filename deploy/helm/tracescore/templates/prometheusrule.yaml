{{- $values := .Values.prometheusRule -}}
{{- if $values.enabled -}}
{{- $rules := .Files.Get "rules.yaml" -}}
{{- with $values.runbookUrl -}}
  {{- $rules = replace "runbook_url: docs/alerts.md" (printf "runbook_url: %s" .) $rules -}}
{{- end -}}
{{- with $values.pageUrl -}}
  {{- $rules = replace "http://localhost:9464" (trimSuffix "/" .) $rules -}}
{{- end -}}
{{- $thresholds := list -}}
{{- range $values.pagingEnvironments -}}
  {{- $thresholds = append $thresholds (dict "record" "tracescore:paging_environment" "expr" "vector(1)" "labels" (dict "environment" .)) -}}
{{- end -}}
{{- range $values.objectives -}}
  {{- $thresholds = append $thresholds (dict "record" "tracescore:objective" "expr" (printf "vector(%v)" .passRate) "labels" (omit . "passRate")) -}}
{{- end -}}
{{- range $key, $record := dict "minimumScores" "tracescore:minimum_scores" "minimumAgreement" "tracescore:minimum_agreement" -}}
  {{- if hasKey $values $key -}}
    {{- $thresholds = append $thresholds (dict "record" $record "expr" (printf "vector(%v)" (get $values $key))) -}}
  {{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tracescore.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "tracescore.labels" . | fromYaml) $values.labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- with $thresholds }}
    - name: tracescore.objectives
      rules: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- (fromYaml $rules).groups | toYaml | nindent 4 }}
{{- end }}
