# Add this job to .gitlab-ci.yml and fill in the variables. `needs` names the job that runs the agent, which must keep
# output/ as an artifact with `when: always`. Add output/ to .gitignore.
#
# To export scores, set OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS as CI/CD variables. On shared
# runners set GH_TOKEN too, or GitHub may rate-limit the fetch of a stock manifest.
score:
  stage: .post
  image: python:3.12
  needs:
    - job: agent
      optional: true
  when: always
  allow_failure: true
  timeout: 15 minutes
  variables:
    AGENT: triage
    TRACESCORE_SOURCE: git+https://YOUR-GIT-HOST/YOUR-ORG/tracescore.git@COMMIT
    # None of the merge request's files are checked out, so it cannot bring a manifest or an output/ of its own.
    GIT_STRATEGY: none
  before_script:
    - pip install "$TRACESCORE_SOURCE"
  script:
    - base=$(mktemp -d)
    - git clone --quiet --depth 1 --branch "${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}" "$CI_REPOSITORY_URL" "$base"
    - tracescore eval-measure --agent "$AGENT" --fullsend-dir "$base/.fullsend" --output-dir output
  artifacts:
    when: always
    # Deeper files of these names are the agent's own.
    paths:
      - output/*/eval-measurements.jsonl
      - output/*/eval-measure-ledger.txt
