# Prometheus alert rules. They expect a scrape job named "weir" that lists every replica.
# Each replica reports the same gauges by table, so those are combined with max.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: absent(up{job="weir"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No Weir replica can be scraped."
          action: >-
            Read the replicas' logs and try /readyz. If they are well, check that the scrape job is named weir and sends
            a reader's token.

      - alert: WeirUnavailable
        expr: sum(rate(weir_requests_total{status="503"}[5m])) / sum(rate(weir_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 503."
          action: >-
            Check Postgres, Redis and the object store; the replicas' logs name the one that fails. Writers should
            resend with the same ids.

      - alert: WeirQueueStuck
        expr: max by (table) (weir_queue_oldest_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A commit to {{ $labels.table }} has been queued for {{ $value | humanizeDuration }}."
          action: >-
            Read the table's lastError, then check Postgres and the object store. Do not clear Redis: it alone holds the
            queued commits.

      - alert: WeirRowsUnwritten
        expr: max by (table) (weir_unwritten_oldest_seconds) > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Rows of {{ $labels.table }} have waited {{ $value | humanizeDuration }} to become files, so readers do not see them."
          action: >-
            Read the table's lastError, then check the object store and compaction. At three minutes the table stops taking rows.

      - alert: WeirWritersStopped
        expr: max by (table) (weir_admission) == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Table {{ $labels.table }} admits no new files."
          action: >-
            Its backlog reached stopFiles. See in /ui whether its jobs are leased and finish; start or add compactors.
            Raising throttle.stopFiles buys time.

      - alert: WeirWritersSlowed
        expr: max by (table) (weir_admission) >= 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Compaction of {{ $labels.table }} is behind, and its writers are throttled."
          action: >-
            Add compactors, raise their --concurrency, or have writers commit fewer and larger files.

      - alert: WeirQueueFull
        expr: sum(rate(weir_refusals_total{code="queue_full"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits are refused because a queue is full."
          action: >-
            Find the table by weir_queue_commits. If flushes are slow, look at Postgres and the object store; otherwise
            slow its writers.

      - alert: WeirCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(weir_commit_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred takes over {{ $value | humanizeDuration }}."
          action: >-
            If weir_flush_seconds_bucket is high too, a store is slow. If not, raise --workers or lower
            batching.windowMs.

      - alert: WeirJobsNotTaken
        expr: max by (group) (weir_jobs_queued) > 0 unless sum by (group) (rate(weir_jobs_leases_total[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of the group {{ $labels.group }} wait, and no compactor leases any."
          action: >-
            Start weir compactor --group {{ $labels.group }}, or check the running ones' address and token.

      - alert: WeirJobsParked
        expr: max by (table) (weir_jobs_parked) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} has {{ $value }} jobs that keep failing."
          action: >-
            Read their attempts in /ui, fix the cause, and press Retry.

      - alert: WeirFilesQuarantined
        expr: max by (table) (weir_quarantined_files) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Table {{ $labels.table }} has {{ $value }} files that cannot be read, and may break its readers."
          action: >-
            Read each file's reason in /ui. Put the right object at its path and release it, or remove it from the table.

      - alert: WeirBackgroundWorkFailing
        expr: max by (table) (weir_failing_work) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Background work on {{ $labels.table }} keeps failing."
          action: >-
            The table's lastError, shown in /ui, names the work and the cause. It resumes by itself once that is fixed.

      - alert: WeirDeltaLogStuck
        expr: max by (table) (weir_publish_lag_versions) > 0 and on () sum(rate(weir_publish_runs_total{success="true"}[5m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Readers of {{ $labels.table }} see old data, and no Delta log advances."
          action: >-
            Read the table's lastError, and check that the server may write to _delta_log under its location.

      - alert: WeirDeadLetters
        expr: sum(increase(weir_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A queued commit or an object was set aside."
          action: >-
            Find the table in the replicas' logs, read GET /tables/TABLE/dead-letters, and have the writer send a
            corrected commit, or check the object store's rights.
