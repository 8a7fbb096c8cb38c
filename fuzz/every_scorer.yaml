# Every built-in scorer that needs no model, with each kind of rule.
agent: "*"
measurements:
  - {id: a, version: 1, scorer: trace_fitness}
  - {id: b, version: 1, scorer: run_health}
  - {id: c, version: 1, scorer: genai_fitness}
  - {id: d, version: 1, scorer: outcome}
  - {id: e, version: 1, scorer: tool_loop, max_repeats: 1, ignore: [poll_*]}
  - {id: f, version: 1, scorer: trajectory, expected: [get_*, restart_service], mode: any_order}
  - {id: g, version: 1, scorer: trajectory, expected: [get_status], mode: exact, sample: 0.5}
  - {id: h, version: 1, scorer: tool_arguments, time_limit: 5s}
  - id: i
    version: 1
    scorer: tool_arguments
    from_telemetry: false
    schemas:
      "*": {type: object, required: [service], properties: {service: {pattern: "^c", multipleOf: 0.5}}}
  - id: j
    version: 1
    scorer: tool_policy
    rules:
      - {tool: restart_*, requires: request_approval}
      - {tool: "*", arguments: {service: {min: 0, max: 10}, a.b: {equals: 1, optional: true}}}
      - {tool: "*", arguments: {service: {one_of: [checkout, 1.5, true]}, action: {matches: "^r", not_matches: x}}}
      - {tool: delete_*, forbid: true}
      - {allow: [get_*]}
  - id: k
    version: 1
    scorer: declarative
    only_if: {expr: "run.outcome != ''"}
    checks:
      - {name: a, assert: between, attribute: gen_ai.usage.input_tokens, min: 1, max: 100}
      - {name: b, assert: ratio_lte, numerator: fullsend.cost_usd, denominator: gen_ai.usage.output_tokens, max: 1}
      - {name: c, assert: one_of, attribute: gen_ai.request.model, values: [a, 1], where: {span: "*", match: any}}
      - {name: d, assert: matches, attribute: gen_ai.agent.name, pattern: "^o"}
      - {name: e, assert: count_lte, max: 3, where: {attributes: {gen_ai.operation.name: execute_tool}}}
      - {name: f, expr: "run.input_tokens + run.output_tokens < 1000 && run.cost_usd < 1.0 && run.duration_s < 9.0"}
      - {name: g, expr: "run.tool_calls.all(c, c.name != c.call_id && c.arguments.service != c.result)"}
      - {name: h, expr: "run.model_calls.exists(c, c.model == c.provider || c.input_tokens < c.output_tokens)"}
      - {name: i, expr: "run.input.contains('a') || run.output.matches('b+') || run.attributes.size() > 99"}
  - {id: l, version: 1, scorer: tool_errors, ignore: [poll_*]}
  - {id: m, version: 1, scorer: invented_id, ignore: ["*.batch_id"]}
  - {id: n, version: 1, scorer: answer, ignore: [send_*]}
  - {id: o, version: 1, scorer: leak, include: [email, phone], phone_region: US, patterns: {a: "c.*t"}, ignore: [x]}
  - {id: p, version: 1, scorer: declarative, name: cost, checks: [{name: a, expr: "run.estimated_cost_usd < 0.01"}]}
