# The gate scores frozen runs, so this job has no secret and reaches nothing in production.
name: Release gate example

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make install
      - name: Decide on the four releases
        run: .venv/bin/python examples/gate/demo.py --out build/gate-example
      - name: Show the summaries
        if: ${{ !cancelled() }}
        run: cat build/gate-example/*/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Publish the evidence
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-evidence
          path: build/gate-example
          if-no-files-found: error
