# Used when no manifest is given. Each measurement applies only to the runs that it can judge.
agent: "*"
measurements:
  - {id: em-001, scorer: trace_fitness, version: 1, only_if: {convention: fullsend}}
  - {id: em-002, scorer: run_health, version: 1, only_if: {convention: fullsend}}
  - {id: em-003, scorer: outcome, version: 1}
  - {id: em-004, scorer: tool_loop, version: 1, max_repeats: 3, only_if: {captured: [tool_arguments]}}
  - {id: em-005, scorer: genai_fitness, version: 1, only_if: {not_convention: fullsend}}
  - {id: em-006, scorer: tool_errors, version: 1, only_if: {not_convention: fullsend, captured: [tool_arguments]}}
  - {id: em-007, scorer: invented_id, version: 1, only_if: {not_convention: fullsend, captured: [tool_arguments, input]}}
  - {id: em-008, scorer: answer, version: 1, only_if: {not_convention: fullsend, captured: [input]}}
  - {id: em-009, scorer: leak, version: 1, only_if: {not_convention: fullsend, captured: [input]}}
