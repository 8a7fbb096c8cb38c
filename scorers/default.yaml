# Used when no manifest is given.
agent: "*"
measurements:
  - {id: em-001, scorer: trace_fitness, version: 1, only_if: {convention: fullsend}}
  - {id: em-002, scorer: run_health, version: 1}
