# yaml-language-server: $schema=../../docs/manifest.schema.json
# Fails a run that makes the same call more than three times. Polling is left alone.
agent: "*"
measurements:
  - id: em-030
    scorer: tool_loop
    version: 1
    name: loop_guard
    max_repeats: 3
    ignore: [poll_*, wait_*]
