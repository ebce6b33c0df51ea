version: "2"

run:
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Test helpers close the bodies that they hand out.
      - path: _test\.go$
        linters: [bodyclose]

  settings:
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: file-length-limit
          arguments: [{max: 450}]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: waitgroup-by-value

    # Imports run one way: cmd, handlers, batching or jobs or stages, storage, internal/table.
    # Tests may wire any layers together.
    depguard:
      rules:
        drivers:
          files:
            - "!$test"
            - "!${config-path}/storage/**"
            - "!${config-path}/internal/localstack/**"
            - "!${config-path}/internal/weirtest/**"
            - "!${config-path}/internal/faults/**"
            - "!${config-path}/cmd/weirbench/**"
          deny:
            - {pkg: github.com/jackc/pgx, desc: &driver drivers stay inside storage}
            - {pkg: github.com/redis/go-redis, desc: *driver}
            - {pkg: github.com/minio/minio-go, desc: *driver}
            - {pkg: github.com/golang-migrate/migrate, desc: *driver}
        standalone:
          files: ["!$test", "${config-path}/internal/table/**", "${config-path}/api/**"]
          deny:
            - {pkg: github.com/weir/weir/, desc: api and internal/table import nothing of ours}
        plan:
          files: ["!$test", "${config-path}/internal/plan/**"]
          list-mode: lax
          allow: [github.com/weir/weir/internal/table]
          deny:
            - {pkg: github.com/weir/weir/, desc: planning is pure and knows only internal/table}
        storage:
          files: ["!$test", "${config-path}/storage/**"]
          deny:
            - {pkg: github.com/weir/weir/handlers, desc: &upward imports point towards the domain}
            - {pkg: github.com/weir/weir/batching, desc: *upward}
            - {pkg: github.com/weir/weir/internal/jobs, desc: *upward}
            - {pkg: github.com/weir/weir/internal/stages, desc: *upward}
        batching:
          files: ["!$test", "${config-path}/batching/**"]
          deny:
            - {pkg: github.com/weir/weir/handlers, desc: *upward}
            - {pkg: github.com/weir/weir/internal/jobs, desc: &callback batching is given a callback instead}
            - {pkg: github.com/weir/weir/internal/stages, desc: *callback}
        services:
          files: ["!$test", "${config-path}/internal/jobs/**", "${config-path}/internal/stages/**"]
          deny:
            - {pkg: github.com/weir/weir/handlers, desc: *upward}
        clients:
          files: ["!$test", "${config-path}/internal/compactor/**", "${config-path}/internal/put/**"]
          deny:
            - {pkg: github.com/weir/weir/handlers, desc: &client a client reaches the service through api}
            - {pkg: github.com/weir/weir/batching, desc: *client}
            - {pkg: github.com/weir/weir/storage/postgres, desc: *client}
            - {pkg: github.com/weir/weir/storage/redis, desc: *client}
