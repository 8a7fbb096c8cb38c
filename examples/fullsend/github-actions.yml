# Save this as .github/workflows/score.yml, fill in TRACESCORE_SOURCE, and call it after the job that runs the agent
# and uploads its output/ folder:
#
#   score:
#     needs: agent
#     if: ${{ !cancelled() }}
#     uses: ./.github/workflows/score.yml
#     with: {agent: triage, artifact: fullsend-output}
#     secrets:
#       otlp-headers: ${{ secrets.OTEL_EXPORTER_OTLP_HEADERS }}
#
# Add output/ to .gitignore.
name: Score the agent's run

on:
  workflow_call:
    inputs:
      agent:
        description: The agent's name
        type: string
        required: true
      artifact:
        description: The artifact that holds the contents of output/
        type: string
        required: true
      traceparent:
        description: The TRACEPARENT that the agent's job was given, if any
        type: string
        default: ""
    secrets:
      otlp-headers:
        description: The value for OTEL_EXPORTER_OTLP_HEADERS
        required: false

permissions:
  contents: read

env:
  TRACESCORE_SOURCE: git+https://YOUR-GIT-HOST/YOUR-ORG/tracescore.git@COMMIT

jobs:
  score:
    runs-on: ubuntu-latest
    # This keeps the workflow green. The same line on each step keeps the job's own check green too.
    continue-on-error: true
    steps:
      - name: Take the manifests from the base branch, so that a pull request cannot change its own scoring
        id: base
        uses: actions/checkout@v5
        continue-on-error: true
        with:
          ref: ${{ github.event.pull_request.base.sha || github.event.repository.default_branch }}
          path: base
          sparse-checkout: .fullsend/eval/measurements
          persist-credentials: false

      - uses: actions/download-artifact@v5
        continue-on-error: true
        with:
          name: ${{ inputs.artifact }}
          path: output

      - uses: actions/setup-python@v6
        continue-on-error: true
        with:
          python-version: "3.12"

      - name: Install tracescore
        continue-on-error: true
        timeout-minutes: 5
        run: pip install "$TRACESCORE_SOURCE"

      - name: Score
        # Without the checkout, the stock manifest would quietly take the place of the repository's own.
        if: steps.base.outcome == 'success'
        continue-on-error: true
        timeout-minutes: 10
        env:
          AGENT: ${{ inputs.agent }}
          GH_TOKEN: ${{ github.token }}
          TRACEPARENT: ${{ inputs.traceparent }}
          OTEL_EXPORTER_OTLP_ENDPOINT: ${{ vars.OTEL_EXPORTER_OTLP_ENDPOINT }}
          OTEL_EXPORTER_OTLP_HEADERS: ${{ secrets.otlp-headers }}
        run: tracescore eval-measure --agent "$AGENT" --fullsend-dir base/.fullsend --output-dir output

      - name: Upload the rows
        uses: actions/upload-artifact@v4
        continue-on-error: true
        with:
          name: ${{ inputs.artifact }}-scores
          # Deeper files of these names are the agent's own.
          path: |
            output/*/eval-measurements.jsonl
            output/*/eval-measure-ledger.txt
          if-no-files-found: ignore
          overwrite: true
