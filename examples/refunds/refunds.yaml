agent: support
measurements:
  - id: em-005
    scorer: tool_policy
    version: 1
    name: refund_rules
    rules:
      - tool: issue_refund
        requires: {tool: verify_identity, result: {verified: {equals: true}}, same: [customer_id]}
      - {tool: issue_refund, user_said: {matches: '(?i)^yes\b'}}
