# These checks are also in the built-in manifest.
agent: support-agent
measurements:
  - {id: em-006, scorer: tool_errors, version: 1, only_if: {captured: [tool_arguments]}}
  - {id: em-007, scorer: invented_id, version: 1, only_if: {captured: [tool_arguments]}}
  - {id: em-008, scorer: answer, version: 1}
  - {id: em-009, scorer: leak, version: 1}
