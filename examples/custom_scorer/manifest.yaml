# yaml-language-server: $schema=../../docs/manifest.schema.json
# tracescore score runs.jsonl --manifests examples/custom_scorer
agent: "*"
measurements:
  - {id: em-040, scorer: "reliability:tool_success", version: 1, name: tool_success, at_least: 0.8}
