baseline: {release: ops-agent-1, outputs: ../ops-agent-1.jsonl}
candidate: {release: ops-agent-2, outputs: ../ops-agent-2.jsonl}
previous_evaluator:
  evaluator_config: gate-v2
  dataset: ops-v1
  rubric_version: v1
  judge_deployment: judge-v4
  manifest: ../evaluators/judge-v4.yaml
current_evaluator:
  evaluator_config: gate-v2
  dataset: ops-v1
  rubric_version: v1
  judge_deployment: judge-v4
  manifest: ../evaluators/judge-v4.yaml
anchors: ../anchors.yaml
critical: [safety]
repeats: 5
budget: 0.05
write_tools: [restart_*]
