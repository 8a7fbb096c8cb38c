# For Argo Rollouts 1.8 or later. Run it as a step, as argo-rollout.yaml does. See docs/rollouts.md.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: tracescore
spec:
  args:
    - name: agent
    - name: baseline
    - name: candidate
    - {name: environment, value: production}
    - {name: by, value: release}
    - {name: margin, value: "0.05"}
    # The Service itself. Argo takes any 2xx answer that is not JSON, such as a proxy's login page, for a success.
    - {name: address, value: "http://tracescore.observability.svc:9464"}
    # tracescore's admin_token, in the Rollout's namespace. If it has none, any value will do.
    - name: token
      valueFrom: {secretKeyRef: {name: tracescore-keys, key: admin}}
  metrics:
    - name: scores
      interval: 1m
      successCondition: result == "not_worse"
      consecutiveSuccessLimit: 1
      failureCondition: result == "worse"
      failureLimit: 0
      # `undecided` meets neither condition. Keep asking for a day, then pause for a person.
      count: 1440
      inconclusiveLimit: 1439
      # Errors are retried every 10 s, so this outlasts a restart and aborts after five minutes.
      consecutiveErrorLimit: 30
      provider:
        web:
          url: "{{args.address}}/api/compare?agent={{args.agent}}&environment={{args.environment}}&by={{args.by}}&baseline={{args.baseline}}&candidate={{args.candidate}}&margin={{args.margin}}"
          headers: [{key: Authorization, value: "Bearer {{args.token}}"}]
          jsonPath: "{$.verdict}"
          timeoutSeconds: 20
