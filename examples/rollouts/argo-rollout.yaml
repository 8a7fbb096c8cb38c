# A fifth of the pods run the new release until its scores are known to be no worse. See docs/rollouts.md.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: ops-agent
spec:
  replicas: 5
  selector:
    matchLabels: {app: ops-agent}
  template:
    metadata:
      labels: {app: ops-agent}
    spec:
      containers:
        - name: agent
          image: registry.example.com/ops-agent:1.0.0
          env:
            # Each pod reports its template's hash as its release, so Argo can name both sides by itself.
            - name: RELEASE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['rollouts-pod-template-hash']"}}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: service.version=$(RELEASE),deployment.environment.name=production
  strategy:
    canary:
      steps:
        - setWeight: 20
        - analysis:
            templates: [{templateName: tracescore}]
            args:
              - {name: agent, value: ops-agent}
              - {name: baseline, valueFrom: {podTemplateHashValue: Stable}}
              - {name: candidate, valueFrom: {podTemplateHashValue: Latest}}
