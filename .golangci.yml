version: "2"

run:
  timeout: 25m # in CI it gets only the time that the tests leave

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

    # A package's folder says what it may import: see docs/architecture.md. Tests may wire any layers together.
    depguard:
      rules:
        drivers:
          files:
            - "!$test"
            - "!${config-path}/storage/**"
            - "!${config-path}/internal/server/localstack/**"
            - "!${config-path}/internal/test/**"
            - "!${config-path}/cmd/weirbench/**"
          deny:
            - {pkg: github.com/jackc/pgx, desc: &driver drivers stay inside storage}
            - {pkg: github.com/redis/go-redis, desc: *driver}
            - {pkg: github.com/minio/minio-go, desc: *driver}
            - {pkg: github.com/golang-migrate/migrate, desc: *driver}
        api:
          files: ["!$test", "${config-path}/api/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/weir/weir, desc: "api is offered to other programs, so it imports nothing of ours"}
        core:
          files: ["!$test", "${config-path}/internal/core/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/core/
          deny:
            - {pkg: github.com/weir/weir, desc: "pure rules import only each other"}
        format:
          files: ["!$test", "${config-path}/internal/format/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/format/
          deny:
            - {pkg: github.com/weir/weir, desc: "formats know only core"}
        support:
          files: ["!$test", "${config-path}/internal/support/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/support/
          deny:
            - {pkg: github.com/weir/weir, desc: "shared helpers know only core"}
        storage:
          files: ["!$test", "${config-path}/storage/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/support/gather
            - github.com/weir/weir/migrations
          deny:
            - {pkg: github.com/weir/weir, desc: "stores know only core"}
        services:
          files: ["!$test", "${config-path}/batching/**", "${config-path}/internal/service/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/batching
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/service/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
          deny:
            - {pkg: github.com/weir/weir, desc: "services know neither handlers nor wiring"}
        handlers:
          files: ["!$test", "${config-path}/handlers/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/api
            - github.com/weir/weir/batching
            - github.com/weir/weir/handlers/
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/service/
            - github.com/weir/weir/internal/support/
          deny:
            - {pkg: github.com/weir/weir, desc: "handlers call services, and never a store"}
        clients:
          files: ["!$test", "${config-path}/internal/client/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/internal/client/
            - github.com/weir/weir/internal/core/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/objects
          deny:
            - {pkg: github.com/weir/weir, desc: "a client reaches the service through api"}
        wiring:
          files: ["!$test", "${config-path}/internal/server/**", "${config-path}/cmd/weir/**"]
          deny:
            - {pkg: github.com/weir/weir/internal/test/, desc: the product holds no test code}
