apiVersion: v1
kind: Service
metadata:
  name: {{ include "tracescore.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tracescore.labels" . | nindent 4 }}
spec:
  selector: {{- include "tracescore.selector" . | nindent 4 }}
  ports:
    {{- /* This Service spreads connections at random, so with replicas it takes no spans. */}}
    {{- if and (le (int .Values.replicas) 1) (not .Values.cluster.enabled) }}
    - {name: otlp-grpc, port: 14317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 14318, targetPort: otlp-http}
    {{- end }}
    - {name: admin, port: 9464, targetPort: admin}
{{- if not .Values.cluster.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tracescore.name" . }}-headless
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tracescore.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A replica that restarts keeps its name in DNS, and so its share of the traces.
  publishNotReadyAddresses: true
  selector: {{- include "tracescore.selector" . | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 14317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 14318, targetPort: otlp-http}
{{- end }}
