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
            - "!${config-path}/internal/dev/localstack/**"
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
        model:
          files: ["!$test", "${config-path}/internal/model/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
          deny:
            - {pkg: github.com/weir/weir, desc: &down a layer imports only itself and those before it}
        rules:
          files: ["!$test", "${config-path}/internal/rules/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        format:
          files: ["!$test", "${config-path}/internal/format/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        support:
          files: ["!$test", "${config-path}/internal/support/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/support/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        storage:
          files: ["!$test", "${config-path}/storage/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
            - github.com/weir/weir/migrations
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        replica:
          files: ["!$test", "${config-path}/internal/replica/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
            - github.com/weir/weir/internal/replica/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        batching:
          files: ["!$test", "${config-path}/batching/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
            - github.com/weir/weir/internal/replica/
            - github.com/weir/weir/batching
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        service:
          files: ["!$test", "${config-path}/internal/service/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
            - github.com/weir/weir/internal/replica/
            - github.com/weir/weir/batching
            - github.com/weir/weir/internal/service/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        source:
          files: ["!$test", "${config-path}/internal/source/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/
            - github.com/weir/weir/internal/replica/
            - github.com/weir/weir/batching
            - github.com/weir/weir/internal/service/
            - github.com/weir/weir/internal/source/
          deny:
            - {pkg: github.com/weir/weir, desc: *down}
        handlers:
          files: ["!$test", "${config-path}/handlers/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir$
            - github.com/weir/weir/api
            - github.com/weir/weir/batching
            - github.com/weir/weir/handlers/
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/batch
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/internal/service/
            - github.com/weir/weir/internal/source/
          deny:
            - {pkg: github.com/weir/weir, desc: "handlers call services, and never a store"}
        clients:
          files: ["!$test", "${config-path}/internal/client/**"]
          list-mode: lax
          allow:
            - github.com/weir/weir/api
            - github.com/weir/weir/internal/client/
            - github.com/weir/weir/internal/model/
            - github.com/weir/weir/internal/rules/
            - github.com/weir/weir/internal/format/
            - github.com/weir/weir/internal/support/
            - github.com/weir/weir/storage/objects
          deny:
            - {pkg: github.com/weir/weir, desc: a client reaches the service through api}
        transactions:
          files: ["!$test", "${config-path}/batching/**", "${config-path}/internal/service/**", "${config-path}/internal/source/**"]
          deny:
            - {pkg: github.com/weir/weir/storage/postgres/, desc: name what you need of a transaction in an interface}
        wiring:
          files: ["!$test", "${config-path}/internal/server/**", "${config-path}/cmd/weir/**"]
          deny:
            - {pkg: github.com/weir/weir/internal/test/, desc: the product holds no test code}
