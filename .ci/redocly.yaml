telemetry: "off"
extends:
  - recommended
