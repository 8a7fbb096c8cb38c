# yaml-language-server: $schema=../../docs/manifest.schema.json
# Fails a run that spends too many tokens, calls too many tools or takes too long.
agent: "*"
measurements:
  - id: em-010
    scorer: declarative
    version: 1
    name: budget
    checks:
      - {name: input_tokens, assert: value_lte, attribute: gen_ai.usage.input_tokens, max: 200000}
      - {name: output_tokens, assert: value_lte, attribute: gen_ai.usage.output_tokens, max: 20000}
      - {name: tool_calls, expr: "run.tool_calls.size() <= 40"}
      - {name: duration, expr: "run.duration_s <= 1800"}
