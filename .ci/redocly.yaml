telemetry: "off"
extends:
  - recommended-strict
rules:
  # Each operation's default response is a problem, which covers every error status.
  operation-4xx-response: "off"
