# For every agent that has no manifest of its own.
agent: "*"
measurements:
  - {id: em-003, scorer: outcome, version: 1}
  - {id: em-004, scorer: tool_loop, version: 1, max_repeats: 3, only_if: {captured: [tool_arguments]}}
