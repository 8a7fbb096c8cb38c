# The canary is promoted once its scores are known to be no worse. See docs/rollouts.md.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: ops-agent
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: ops-agent}
  service: {port: 8080}
  analysis:
    interval: 1m
    threshold: 5
    stepWeight: 10
    maxWeight: 20
    # Neither hook is of the type `rollout`, which would count each undecided minute as a failed check.
    webhooks:
      - name: roll back if worse
        type: rollback
        url: http://tracescore.observability.svc:9464/api/compare
        timeout: 20s
        metadata:
          agent: ops-agent
          environment: production
          # Set these in both hooks with each release. Left as they were, they give the last release's verdict.
          baseline: 1.0.0
          candidate: 1.1.0
          expect: worse
      - name: promote if not worse
        type: confirm-promotion
        url: http://tracescore.observability.svc:9464/api/compare
        timeout: 20s
        metadata:
          agent: ops-agent
          environment: production
          baseline: 1.0.0
          candidate: 1.1.0
