# For any spans that you send to the demo yourself.
agent: "*"
measurements:
  - {id: em-003, scorer: outcome, version: 1}
  - {id: em-004, scorer: tool_loop, version: 1, max_repeats: 3}
