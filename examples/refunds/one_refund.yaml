agent: support
conversation: {idle: 30m}
measurements:
  - id: em-006
    scorer: declarative
    version: 1
    name: one_refund
    scope: conversation
    checks:
      - {name: at_most_once, expr: 'run.tool_calls.filter(c, c.name == "issue_refund" && c.ran).size() <= 1'}
