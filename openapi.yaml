openapi: 3.0.3
info:
  title: Weir
  version: 1.0.0
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
  description: |
    Weir lets any number of writers send rows, or commit Parquet files, to one table without conflicts, and keeps the table compacted.

    - But for rows, a body is read as JSON whatever its Content-Type. An unknown field is a 400 that names it; reply-only fields are ignored.
    - A request holds at most 8 MiB, and at most 10,000 commits or files.
    - Errors are RFC 9457 problems with a stable `code`. A 429 means "not queued"; a 503 means "outcome unknown".
      After either, wait for `Retry-After` and send the same request again.
    - Iceberg's REST catalog is at `/iceberg`, as its own spec describes it.
    - Codes, states and kinds are open strings: expect new ones.
servers:
  - {url: /, description: The server that this document came from}
security:
  - bearer: []
  - basic: []
  - {}
tags:
  - {name: tables, description: Tables and their settings.}
  - {name: rows, description: "Appending JSON, CSV or Arrow."}
  - {name: commits, description: Changing which files a table holds.}
  - {name: reading, description: "Files, partitions, offsets and the log."}
  - {name: jobs, description: Compaction.}
  - {name: stages, description: "Changes that are collected out of sight, and published at once."}
  - {name: undo, description: "Taking back mistakes, and leaving."}
  - {name: operations, description: Health and diagnosis.}
paths:
  /tables:
    get:
      operationId: listTables
      tags: [tables]
      summary: List tables
      description: Tables in order of name, with their settings and status.
      x-role: reader
      parameters:
        - {name: deleted, in: query, description: "List those that can be undeleted in their place: the newest of each name.", schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of tables.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TablePage"}
              example: {tables: []}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}:
    parameters:
      - $ref: "#/components/parameters/table"
    put:
      operationId: createTable
      tags: [tables]
      summary: Create a table
      description: Any setting may be left out. The creation body again is a 200, and a different one is `table_exists`.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TableSettings"}
            example: {schema: [{name: day, type: date}, {name: clicks, type: long}], partitionBy: [day]}
      responses:
        "200": {$ref: "#/components/responses/Table"}
        "201": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: getTable
      tags: [tables]
      summary: Read a table
      description: The table's settings, counts, queue and admission.
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: updateTable
      tags: [tables]
      summary: Change settings
      description: |
        Merges the given settings into the table's. Lists are replaced whole. A `schema` must repeat the present columns
        and may append new ones. `location` and `partitionBy` cannot change.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TableSettings"}
            example: {compaction: {minFiles: 20}}
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteTable
      tags: [tables]
      summary: Delete a table
      description: |
        Forgets the table, once its queue has drained and its rows are in files; if that takes too long, the answer is 503. A queue whose
        flushing fails is given up. Data files and the Delta log stay where they are, and it can be undeleted for `removedFileSeconds`. Once a new table has its name, readers of that Delta log fail.

        With the query `purge=true` it cannot be undeleted. If `retention.deleteFiles` is on, its objects are then deleted and its
        location is freed. The answer waits up to 20 seconds for that, after which it goes on in the background.
      x-role: admin
      responses:
        "204": {description: The table is gone.}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/rows:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: readRows
      tags: [rows]
      summary: Look at rows
      description: |
        The first live rows of the newest files, or the row of a key, in the JSON that `POST` takes. Nulls are left out. It reads at most
        100 files, chosen from the last 10,000 by path, and stops at 4 MiB, so it may give fewer than `limit`. A file that cannot be read is `invalid_file`.
      x-role: reader
      parameters:
        - {name: limit, in: query, description: "From 1 to 1,000; by default 20.", schema: {type: integer}}
        - {name: key, in: query, description: "For a keyed table: a JSON value, or an array with one for each column of the key.", schema: {type: string}}
      responses:
        "200":
          description: The rows.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/RowPage"}
              example: {rows: [{day: "2001-01-01", clicks: 3}]}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: sendRows
      tags: [rows]
      summary: Append rows
      description: |
        Appends all the rows or none, to a table that has a schema, and answers like a commit. Names match columns whatever
        their case, and a value is converted only without loss; anything else is `invalid_row`, which names the row, the
        column and the value, one a line for up to 20 rows. A request may have 8 MiB as sent, 64 MiB decoded, 1,000 partitions, and 500,000 columns in all
        its files. One row may have 16 MiB. In a keyed table a row replaces that of its key, or deletes or patches it.
      x-role: sender
      parameters:
        - {name: id, in: query, description: "With the same id and body, rows apply at most once. Without one, every request is new.", schema: {type: string}}
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/op"
        - $ref: "#/components/parameters/delimiter"
        - $ref: "#/components/parameters/contentEncoding"
        - {name: Idempotency-Key, in: header, description: "The id, if the query has none.", schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/RowData"}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/events:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: sendEvents
      tags: [rows]
      summary: Append events
      description: |
        Takes JSON like `rows`, up to 32 MiB as sent, but refuses no content. A value that does not fit its column is null there and
        kept in the column `_rescued`, and so is a line that is no JSON object. An event that cannot be a row becomes a dead letter.
        A time may be a number since 1970. The answer is never 202. For an `admin`, a missing table is created, unless `source` is given.
      x-role: sender
      parameters:
        - {name: id, in: query, description: "With the same id and body, events apply at most once. Without one, every request is new.", schema: {type: string}}
        - {name: dedupe, in: query, description: "`body` makes the body's digest the id, for senders whose events are all different.", schema: {type: string}}
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/op"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/contentEncoding"
        - {name: Idempotency-Key, in: header, description: "The id, if the query has none.", schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {description: "One object, an array of them, or one a line."}
            example: [{day: "2001-01-01", clicks: "many"}]
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/row-files:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: writeRowFiles
      tags: [rows]
      summary: Write rows as files
      description: |
        Takes rows as `POST rows` does, and stores them as files without committing them. So one commit or stage can add
        more rows than one request holds. Files that nothing adds are deleted in the end.
      x-role: appender
      parameters:
        - $ref: "#/components/parameters/op"
        - {name: key, in: query, description: "Spelled like an id. With the same key, body and schema, the files are the same.", schema: {type: string}}
        - $ref: "#/components/parameters/delimiter"
        - $ref: "#/components/parameters/contentEncoding"
      requestBody: {$ref: "#/components/requestBodies/RowData"}
      responses:
        "200":
          description: One file for each partition, as a commit adds it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FileList"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/commits:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: commit
      tags: [commits]
      summary: Commit a change
      description: |
        Queues the commit and waits for its verdict. It applies whole or not at all, removals first. Sent again under
        the same id, it gets the same verdict and applies at most once. A rejection is a 409, and so is a resend
        of a commit that an undo has taken out (`reverted`).

        Store each file first, say through `POST uploads`: with `verifyFiles`, one that is missing or is not as described is a
        400 `invalid_file`.
      x-role: appender
      parameters:
        - $ref: "#/components/parameters/wait"
        - {name: Idempotency-Key, in: header, description: "The commit's id, if the body has none.", schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Commit"}
            example: {id: writer1-42, add: [{path: day=2001-01-01/a.parquet, size: 5120, rows: 250}]}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/commits/{id}:
    parameters:
      - $ref: "#/components/parameters/table"
      - {name: id, in: path, required: true, description: The commit's id., schema: {type: string}, example: writer1-42}
    get:
      operationId: getCommit
      tags: [commits]
      summary: Wait for a verdict
      description: Answers `committed` or `rejected` as soon as there is a verdict, and `accepted` once `wait` is over.
      x-role: reader-or-sender
      parameters:
        - $ref: "#/components/parameters/wait"
        - {name: digest, in: query, description: "From the receipt. If the id belongs to another body, the answer is `id_reused`.", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /commits:
    post:
      operationId: commitMany
      tags: [commits]
      summary: Commit many changes
      description: |
        Tables go in parallel, and each table's items in order. Items fail one by one: one that gets no verdict is
        `refused` and may be sent again; with the code `unavailable` its outcome is unknown, so send it under the
        receipt's id. An item with `job` is that job's result, and needs the compactor role; any
        other needs the writer role.
      x-role: per-item
      parameters:
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CommitList"}
            example: {commits: [{table: events, add: [{path: day=2001-01-01/b.parquet, size: 5120, rows: 250}]}]}
      responses:
        "200":
          description: One receipt for each item, in the request's order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ReceiptList"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/transactions:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: commitTransaction
      tags: [commits]
      summary: Apply a batch directly
      description: |
        The commit operation that workers use: judges a batch and appends it to the log as one version, past the queue
        and the throttle. Give either `commits`, or `object`: a key under the table's `transactionPrefix` that holds
        `{"formatVersion": 1, "commits": [...]}`. Every repeat gets the same answer.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Transaction"}
            example: {id: import-1, commits: [{add: [{path: day=2001-01-01/c.parquet, size: 5120, rows: 250}]}]}
      responses:
        "200":
          description: The version, if any commit applied, and a receipt for each.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TransactionResult"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/uploads:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: createUploads
      tags: [commits]
      summary: Get upload URLs
      description: Presigned PUTs, valid for an hour, that cannot overwrite an object. Send each with its `headers`, then commit the path.
      x-role: appender
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UploadRequest"}
            example: {paths: [day=2001-01-01/a.parquet]}
      responses:
        "200":
          description: One upload for each path, in order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/UploadList"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/files:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listFiles
      tags: [reading]
      summary: List live files
      description: |
        Files in byte order of path. All pages show one version. A version beyond retention is `version_expired`. Rows that
        were committed before are written first, so the reply's `version` may be later than the one asked for, with all that came in between.
      x-role: reader
      parameters:
        - {name: version, in: query, description: The version to list; by default the newest., schema: {type: integer, format: int64}}
        - {name: at, in: query, description: Lists the version that was newest at this time., schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/deletionVectors"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/FilePage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/log:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: readLog
      tags: [reading]
      summary: Follow the log
      description: |
        The entries after a version, with applied commits only; waits while there are none. A page is bounded in bytes
        too. A follower that has fallen behind the trimmed log gets `version_expired`, never a gap.
      x-role: reader
      parameters:
        - {name: after, in: query, description: The last version seen; by default 0., schema: {type: integer, format: int64}}
        - {name: since, in: query, description: "In place of after: from the first version that was committed then or later.", schema: {type: string, format: date-time}}
        - {name: kind, in: query, description: "Only commits of this kind. An entry without any is still listed.", schema: {type: string}}
        - {name: by, in: query, description: Only commits that came with the token of this name., schema: {type: string}}
        - {name: idPrefix, in: query, description: Only commits whose ids start with this., x-go-name: IDPrefix, schema: {type: string}}
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: The next entries; none once `wait` is over.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LogPage"}
              example: {entries: [{version: 1, id: import-1, committedAt: "2026-01-01T00:00:00Z", commits: [{id: c1, added: [], removed: [a.parquet]}]}]}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/partitions:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listPartitions
      tags: [reading]
      summary: List partitions
      description: The partitions that hold files, with their counts.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of partitions.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/PartitionPage"}
              example: {partitions: [{partition: {day: "2001-01-01"}, files: 1, rows: 250, bytes: 5120}]}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/offsets:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listOffsets
      tags: [reading]
      summary: List stream offsets
      description: Where each source stands. A stream consumer resumes from here after a restart. A sender sees only those that it may move.
      x-role: reader-or-sender
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of offsets, in order of source.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OffsetPage"}
              example: {offsets: [{source: clicks-3, offset: 1250}]}
        default: {$ref: "#/components/responses/Problem"}
  /jobs:
    get:
      operationId: leaseJobs
      tags: [jobs]
      summary: Lease jobs
      description: Waits for compaction jobs and leases them to the caller. Only this reply holds a job's `token`.
      x-role: compactor
      parameters:
        - {name: worker, in: query, description: A name for the job's history., schema: {type: string}}
        - {name: group, in: query, description: The size group to serve; by default `default`., schema: {type: string}}
        - {name: table, in: query, description: Only this table's jobs., schema: {type: string}}
        - {name: fieldIds, in: query, x-go-name: FieldIDs, description: "Says that the compactor follows `hasFieldIds` and the other members for tables whose schema or partitioning has changed. Only such a one gets their jobs.", schema: {type: boolean}}
        - {name: deletionVectors, in: query, description: "Says that the compactor leaves out the rows of each input's `deletionVector`. Only such a one gets the jobs of a table that has had any.", schema: {type: boolean}}
        - {name: max, in: query, description: "The most jobs to lease: 1 by default, at most 1,000.", schema: {type: integer}}
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {$ref: "#/components/responses/JobPage"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/job"
    get:
      operationId: getJob
      tags: [jobs]
      summary: Read a job
      description: The job with the history of its attempts.
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/heartbeat:
    parameters:
      - $ref: "#/components/parameters/job"
    post:
      operationId: heartbeatJob
      tags: [jobs]
      summary: Renew a lease
      description: On `lease_lost`, stop work. Once `rowsDone` has been reported, it must grow within every `stallSeconds`.
      x-role: compactor
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Heartbeat"}
            example: {token: from-the-lease, rowsDone: 1000}
      responses:
        "200":
          description: The lease is renewed.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Lease"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/complete:
    parameters:
      - $ref: "#/components/parameters/job"
    post:
      operationId: completeJob
      tags: [jobs]
      summary: Commit a job's result
      description: Replaces the inputs with the outputs. Answers like a commit, under an id made from job and token.
      x-role: compactor
      parameters:
        - $ref: "#/components/parameters/wait"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Completion"}
            example: {token: from-the-lease, outputs: [{path: day=2001-01-01/c-5f3a9c01b2d4-8e1f00a7c3b95d26-1-0.parquet, size: 40000, rows: 2500}]}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/fail:
    parameters:
      - $ref: "#/components/parameters/job"
    post:
      operationId: failJob
      tags: [jobs]
      summary: Give up an attempt
      description: Ends the attempt. `badInputs` are quarantined and the other inputs planned again. A `release` costs no attempt.
      x-role: compactor
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Failure"}
            example: {token: from-the-lease, reason: not a Parquet file, badInputs: [day=2001-01-01/a.parquet]}
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/job"
    post:
      operationId: cancelJob
      tags: [jobs]
      summary: Cancel a job
      description: Voids its token and frees its inputs, which may be planned again. A job that has ended is left as it is.
      x-role: admin
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/retry:
    parameters:
      - $ref: "#/components/parameters/job"
    post:
      operationId: retryJob
      tags: [jobs]
      summary: Retry a parked job
      description: Queues a parked job at once. A job in any other state is left as it is.
      x-role: admin
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/jobs:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List a table's jobs
      description: Jobs with their attempts, newest first. A page is bounded in bytes too.
      x-role: reader
      parameters:
        - {name: state, in: query, description: "`queued`, `leased`, `finished`, `parked` or `cancelled`.", schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/JobPage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/alter:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: alterTable
      tags: [tables]
      summary: Change a table's columns or partitioning
      description: |
        Applies all changes, in order, or none. It moves no data, and writers may go on. If some files must be rewritten first, it
        plans that and answers `rewriting`: ask again. The reply's `deltaFeatures` are those that Delta's readers then need.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Alteration"}
            example: {changes: [{add: {name: page, type: string}}, {rename: page, to: path}], dryRun: true}
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/compactions:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: compact
      tags: [jobs]
      summary: Compact now
      description: Plans all small files of the table, or of one partition, whatever the ratio rule says. The reply shows the first jobs.
      x-role: admin
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Compaction"}
            example: {partition: {day: "2001-01-01"}}
      responses:
        "202": {$ref: "#/components/responses/JobPage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/quarantine:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listQuarantine
      tags: [jobs]
      summary: List quarantined files
      description: Live files that a compactor could not read, with its reasons. They are not planned.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/QuarantinePage"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: releaseQuarantine
      tags: [jobs]
      summary: Release quarantined files
      description: Lets them be planned again. The reply shows the first 1,000 that it has released.
      x-role: admin
      parameters:
        - {name: path, in: query, description: Only this file., schema: {type: string}}
        - {name: check, in: query, description: "Only those whose footers now pass the check of `verifyFiles`.", schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/QuarantinePage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listStages
      tags: [stages]
      summary: List stages
      description: The stages that have not been published or dropped, in order of name.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of stages.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StagePage"}
              example: {stages: []}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages/{stage}:
    parameters:
      - $ref: "#/components/parameters/table"
      - $ref: "#/components/parameters/stage"
    put:
      operationId: openStage
      tags: [stages]
      summary: Open a stage
      description: |
        Starts from the table's newest version, and holds its files (all, or those of `partitions`) back from compaction.
        The same body again is a 200; another one, while the stage is open, is `stage_exists`.
      x-role: writer
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/StageSettings"}
            example: {partitions: [{day: "2001-01-01"}], ttlSeconds: 3600}
      responses:
        "200": {$ref: "#/components/responses/Stage"}
        "201": {$ref: "#/components/responses/Stage"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: getStage
      tags: [stages]
      summary: Read a stage
      description: Its state, base version, expiry and count of folds.
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Stage"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: dropStage
      tags: [stages]
      summary: Drop a stage
      description: Forgets its changes and lets its base files be compacted again.
      x-role: writer
      responses:
        "204": {description: The stage is gone.}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages/{stage}/changes:
    parameters:
      - $ref: "#/components/parameters/table"
      - $ref: "#/components/parameters/stage"
    post:
      operationId: changeStage
      tags: [stages]
      summary: Change a stage
      description: |
        Applies whole or not at all, removals first, and is safe to repeat. Only held or staged files can be removed.
        Once publishing has begun, the answer is `stage_frozen`.
      x-role: writer
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/StageChange"}
            example: {removePartitions: [{day: "2001-01-01"}], add: [{path: day=2001-01-01/new.parquet, size: 5120, rows: 250}]}
      responses:
        "200": {$ref: "#/components/responses/Stage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages/{stage}/files:
    parameters:
      - $ref: "#/components/parameters/table"
      - $ref: "#/components/parameters/stage"
    get:
      operationId: listStageFiles
      tags: [stages]
      summary: List a stage's files
      description: The base version with the stage's changes, in byte order of path. `version` is the base version.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/deletionVectors"
        - $ref: "#/components/parameters/prefix"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/FilePage"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages/{stage}/diff:
    parameters:
      - $ref: "#/components/parameters/table"
      - $ref: "#/components/parameters/stage"
    get:
      operationId: diffStage
      tags: [stages]
      summary: Show a stage's changes
      description: What publishing would add and remove, in byte order of path.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of changes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DiffPage"}
              example: {changes: [{type: added, path: day=2001-01-01/new.parquet}]}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/stages/{stage}/publish:
    parameters:
      - $ref: "#/components/parameters/table"
      - $ref: "#/components/parameters/stage"
    post:
      operationId: publishStage
      tags: [stages]
      summary: Publish a stage
      description: |
        Freezes the stage and commits its diff as one version; an empty diff uses none. It is rejected only if a user has
        meanwhile removed or added one of its paths. Every repeat gets the same answer until the name is opened again.
      x-role: writer
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/restore:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: restoreTable
      tags: [undo]
      summary: Restore a version
      description: |
        Commits what gives the table the rows of an earlier version. Offsets stay, and so does all that is still queued.
        `version_expired` if the version's files may be gone.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Restore"}
            example: {id: restore-1, version: 41, dryRun: true}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/revert:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: revertCommits
      tags: [undo]
      summary: Revert commits
      description: |
        Undoes the users' commits that match, also if compaction has merged their files since, and keeps all others.
        `cannot_revert` names the commit in the way if that cannot be done exactly.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Revert"}
            example: {id: revert-1, fromVersion: 42, by: checkout, dryRun: true}
      responses:
        "200": {$ref: "#/components/responses/Receipt"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/erasures:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: startErasure
      tags: [undo]
      summary: Erase rows for good
      description: |
        Takes the rows that were sent before it out of the table, its past and its dead letters, beside writers. It needs a compactor and
        `retention.deleteFiles`. Tags that keep such rows are removed, and an undo that would bring any back gets `erased`.
      x-role: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ErasureRequest"}
            example: {where: {clicks: [41]}, graceSeconds: 3600}
      responses:
        "202": {$ref: "#/components/responses/Erasure"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listErasures
      tags: [undo]
      summary: List erasures
      description: Newest first. They are kept as long as the table.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of erasures.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ErasurePage"}
              example: {erasures: []}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/erasures/{id}:
    parameters:
      - $ref: "#/components/parameters/table"
      - {name: id, in: path, required: true, description: The erasure's id., schema: {type: string}, example: 6644f1c2a9b10-9c01b2d4}
    get:
      operationId: getErasure
      tags: [undo]
      summary: Get an erasure's record
      description: It says what has been done, and shows no erased value.
      x-role: reader
      responses:
        "200": {$ref: "#/components/responses/Erasure"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/undelete:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: undeleteTable
      tags: [undo]
      summary: Undelete a table
      description: |
        Brings back the newest deleted table of this name, with its files, settings, offsets and verdicts.
        `table_exists` or `location_in_use` if its name or location has been taken.
      x-role: admin
      responses:
        "200": {$ref: "#/components/responses/Table"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/release:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: releaseTable
      tags: [undo]
      summary: Hand a table over to other writers
      description: |
        Stops taking commits, applies all that it has accepted, publishes, and forgets the table for good. It is then a plain Delta table.
      x-role: admin
      responses:
        "200":
          description: Where the table is.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Release"}
              example: {location: "s3://weir/tables/events/"}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/credentials:
    parameters:
      - $ref: "#/components/parameters/table"
    post:
      operationId: createCredentials
      tags: [tables]
      summary: Get short-lived keys
      description: |
        Keys from the store's STS for this table's location alone. They read. A writer's also put, though not into Weir's own
        folders; an appender's put only below `prefix`, and a compactor's only jobs' outputs. A store without STS gives `not_supported`.
      x-role: reader
      responses:
        "200":
          description: The keys.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Credentials"}
              example: {accessKeyId: a, secretAccessKey: s, sessionToken: t, expiresAt: "2026-01-01T01:00:00Z", endpoint: "http://127.0.0.1:9000", region: us-east-1}
        default: {$ref: "#/components/responses/Problem"}
  /tables/{table}/dead-letters:
    parameters:
      - $ref: "#/components/parameters/table"
    get:
      operationId: listDeadLetters
      tags: [operations]
      summary: List dead letters
      description: Commits that could not be applied, and objects that the store has refused or lost, kept for `logSeconds` so that the table could move on.
      x-role: reader
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of dead letters.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DeadLetterPage"}
              example: {deadLetters: []}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Liveness
      description: Answers while the process runs.
      x-role: anyone
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: getReadiness
      tags: [operations]
      summary: Readiness
      description: A 200 while Postgres answers and the replica is not shutting down, else a 503.
      x-role: anyone
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        default: {$ref: "#/components/responses/Problem"}
  /stores:
    get:
      operationId: checkStores
      tags: [operations]
      summary: Check the stores
      description: Asks Postgres, Redis and the object store, for at most two seconds. It is a 200 even if they are down.
      x-role: reader
      responses:
        "200":
          description: How each store answered.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoreList"}
              example: {stores: [{name: redis, trouble: ""}]}
        default: {$ref: "#/components/responses/Problem"}

  /token:
    get:
      operationId: describeToken
      tags: [operations]
      summary: Describe the token
      description: The name and the roles of the request's token. On a server without tokens, everybody is an admin without a name.
      x-role: reader-or-sender
      responses:
        "200":
          description: What the tokens file says of it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TokenInfo"}
              example: {name: checkout, roles: [{role: writer, tables: ["shop.*"]}]}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Metrics
      description: This replica's metrics in Prometheus's text format.
      x-role: reader
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: {type: string}
              example: "weir_jobs_queued{group=\"default\"} 0\n"
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    basic:
      type: http
      scheme: basic
      description: The same token as the password, with any user name.
    bearer:
      type: http
      scheme: bearer
      description: Needed when the server has a tokens file. Each operation's `x-role` names the role; `admin` may do everything, and every role but `sender` may read.
  parameters:
    table: {name: table, in: path, required: true, x-go-name: TableName, description: "The table's name, which may be `namespace.table`.", schema: {type: string}, example: events}
    stage: {name: stage, in: path, required: true, x-go-name: StageName, description: The stage's name., schema: {type: string}, example: backfill}
    job: {name: id, in: path, required: true, x-go-name: JobID, description: The job's id., schema: {type: string}, example: 5f3a9c01b2d4-8e1f00a7c3b95d26}
    wait: {name: wait, in: query, description: "Seconds to wait: 20 by default, 0 for none. Cut to the server's maximum (25).", schema: {type: number, format: double}}
    limit: {name: limit, in: query, description: "The most items in a page: 1,000 by default, at most 10,000.", schema: {type: integer}}
    cursor: {name: cursor, in: query, description: The `nextCursor` of the page before., schema: {type: string}}
    prefix: {name: prefix, in: query, description: Only paths that start with this., schema: {type: string}}
    source: {name: source, in: query, description: "A stream source whose offset moves with the rows, from `from` to `to`.", schema: {type: string}}
    from: {name: from, in: query, description: Where the source must stand., schema: {type: integer, format: int64}}
    to: {name: to, in: query, description: Where it stands afterwards., schema: {type: integer, format: int64}}
    op: {name: op, in: query, description: "In a keyed table, what a row without the field `_op` does: `upsert` (the default), `delete` or `patch`. With `truncate`, which needs a `writer`, a row deletes all whose sequence is not above its own.", schema: {type: string}}
    deletionVectors: {name: deletionVectors, in: query, description: "Says that the caller knows of `deletedRows`. Without it, a page with a file that has any is refused, since reading that file would give rows which are gone.", schema: {type: boolean}}
    delimiter: {name: delimiter, in: query, description: "What parts the cells of CSV: one character, or `tab`. By default the header shows it.", schema: {type: string}}
    contentEncoding: {name: Content-Encoding, in: header, description: "`gzip` or `zstd`, if the body is compressed.", schema: {type: string}}
  requestBodies:
    RowData:
      required: true
      description: Any other Content-Type is read as JSON, which may also be one object, or one object a line.
      content:
        application/json:
          schema: {type: array, items: {type: object, additionalProperties: true}}
          example: [{day: "2001-01-01", clicks: 3}]
        text/csv:
          schema: {type: string}
          example: "day,clicks\n2001-01-01,3\n"
        application/vnd.apache.arrow.stream:
          schema: {type: string, format: binary}
  responses:
    Erasure:
      description: The erasure's record.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Erasure"}
          example: {id: 6644f1c2a9b10-9c01b2d4, table: events, state: running, columns: [clicks], graceSeconds: 3600, rows: 0, files: 0,
            deletedObjects: 0, deadLetters: 0, createdAt: "2026-01-01T10:00:00Z", boundsUntil: "2026-01-08T11:00:00Z", boundsGone: false}
    Problem:
      description: |
        400 `invalid_request`, `invalid_file`, `invalid_row`; 401 `unauthenticated`; 403 `forbidden`; 404 `table_not_found`,
        `commit_not_found`, `job_not_found`, `stage_not_found`, `erasure_not_found`; 409 `table_exists`, `location_in_use`, `file_exists`,
        `file_not_found`, `offset_conflict`, `lease_lost`, `row_count_mismatch`, `stage_exists`, `stage_frozen`,
        `cannot_revert`, `version_changed`, `reverted`, `erased`, `rewriting`, `mixed_partitions`, and for a commit of the catalog `stale_base` and `duplicate`;
        410 `version_expired`; 413 `too_large`; 422 `id_reused`; 429 `throttled`, `queue_full`; 501 `not_supported`;
        503 `unavailable`.
      headers:
        Retry-After: {description: "With 429 and 503: seconds to wait.", schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {title: Not Found, status: 404, code: table_not_found, detail: there is no table "events"}
    Table:
      description: The table.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Table"}
          example:
            name: events
            location: s3://weir/tables/events/
            transactionPrefix: _weir/5f3a9c01b2d4/transactions/
            schema: [{name: day, type: date}, {name: clicks, type: long}]
            partitionBy: [day]
            sortBy: []
            verifyFiles: true
            batching: {maxCommits: 10000, windowMs: 0}
            compaction: {enabled: true, ratio: 3, minFiles: 10, maxFiles: 100}
            throttle: {slowFiles: 5000, stopFiles: 20000}
            retention: {deleteFiles: true, removedFileSeconds: 86400, commitSeconds: 86400, logSeconds: 604800}
            stages: {foldRemovals: 1000}
            version: 1
            commits: 1
            files: 1
            rows: 250
            bytes: 5120
            queued: 0
            oldestQueuedSeconds: 0
            backlog: 0
            admission: open
            parkedJobs: 0
            publishedVersion: 1
            lastError: ""
    Receipt:
      description: The commit's receipt.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Receipt"}
          example: {table: events, id: writer1-42, digest: 9c1185a5c5e9fc54, status: committed, version: 1}
    Accepted:
      description: Queued, with no verdict yet.
      headers:
        Location: {description: Where to wait for the verdict., schema: {type: string}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Receipt"}
          example: {table: events, id: writer1-42, digest: 9c1185a5c5e9fc54, status: accepted}
    FilePage:
      description: One page of files.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/FilePage"}
          example: {version: 1, files: [{path: day=2001-01-01/a.parquet, size: 5120, rows: 250, partition: {day: "2001-01-01"}}]}
    Job:
      description: The job.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Job"}
          example:
            id: 5f3a9c01b2d4-8e1f00a7c3b95d26
            table: events
            partition: {day: "2001-01-01"}
            kind: system
            group: default
            state: queued
            attempt: 0
            leaseSeconds: 30
            location: s3://weir/tables/events/
            outputPrefix: day=2001-01-01/c-5f3a9c01b2d4-8e1f00a7c3b95d26-0-
            createdAt: "2026-01-01T00:00:00Z"
            inputs: [{path: day=2001-01-01/a.parquet, size: 5120, rows: 250}, {path: day=2001-01-01/b.parquet, size: 5120, rows: 250}]
            attempts: []
    JobPage:
      description: The jobs.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/JobPage"}
          example: {jobs: []}
    QuarantinePage:
      description: Quarantined files.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/QuarantinePage"}
          example: {files: [{path: day=2001-01-01/a.parquet, size: 5120, rows: 250, reason: not a Parquet file}]}
    Stage:
      description: The stage.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Stage"}
          example:
            name: backfill
            table: events
            state: open
            baseVersion: 12
            partitions: [{day: "2001-01-01"}]
            publishId: publish-0a1b2c3d4e5f
            ttlSeconds: 3600
            createdAt: "2026-01-01T00:00:00Z"
            expiresAt: "2026-01-01T01:00:00Z"
            folds: 0
            sealedLayers: 0
    Health:
      description: All is well.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Health"}
          example: {status: ok}
  schemas:
    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: Stable; for programs.}
        detail: {type: string, description: Names the field or file at fault; for people.}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string}
    StoreHealth:
      type: object
      required: [name, trouble]
      properties:
        name: {type: string, description: "`postgres`, `redis` or `objects`."}
        trouble: {type: string, description: Empty if the store is well.}

    StoreList:
      type: object
      required: [stores]
      properties:
        stores: {type: array, items: {$ref: "#/components/schemas/StoreHealth"}}
    TokenInfo:
      type: object
      required: [name, roles]
      properties:
        name: {type: string, description: Its name in the log. It may be empty.}
        roles: {type: array, items: {$ref: "#/components/schemas/TokenRole"}}
    TokenRole:
      type: object
      required: [role, tables]
      properties:
        role: {type: string}
        tables: {type: array, items: {type: string}, description: The patterns of the tables that it is bound to. It is empty if it holds for all.}

    Column:
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {description: "A name such as `long`, `timestamp_ntz`, `uuid` or `decimal(9,2)`, or an object for a struct, array or map."}
        nullable: {type: boolean, description: "Whether the column may hold nulls (true). Only `alter` can allow them later, and replies show it only if it is false."}
    Partition:
      type: object
      description: A value, or null, for each `partitionBy` column. A transform's field is named like `c_day`, `c_bucket` or `c_trunc`.
      additionalProperties: {type: string, nullable: true}
    BatchingSettings:
      type: object
      properties:
        maxCommits: {type: integer, format: int64, description: "The most commits in one version (10,000)."}
        windowMs: {type: integer, format: int64, description: How long a batch that is not full waits for more (0).}
    IngestSettings:
      type: object
      properties:
        windowMs: {type: integer, format: int64, description: How long committed rows wait for more before they become files (200).}
        unknownFields: {type: string, description: "Whether to `refuse`, `ignore` or `add` a row's field that the table lacks (`refuse`). Events rescue what rows refuse."}
    Group:
      type: object
      required: [name, maxBytes]
      properties:
        name: {type: string}
        maxBytes: {type: integer, format: int64, description: The largest input that the group takes; 0 is no limit.}
    CompactionSettings:
      type: object
      properties:
        enabled: {type: boolean, description: Whether jobs are planned and writers throttled (true).}
        ratio: {type: number, format: double, description: A job's total size is at least this many times its largest input (3).}
        minFiles: {type: integer, format: int64, description: The fewest inputs of a job (10).}
        maxFiles: {type: integer, format: int64, description: The most inputs of a job (100).}
        targetBytes: {type: integer, format: int64, description: "The most input bytes of a job; files under half of it are small (134,217,728)."}
        maxAgeSeconds: {type: integer, format: int64, description: "Once a partition's small files are all this old, two are enough for a job; once one is, ten (600)."}
        leaseSeconds: {type: integer, format: int64, description: An attempt ends after this long without a heartbeat (30).}
        stallSeconds: {type: integer, format: int64, description: An attempt ends after this long without progress (600).}
        maxAttempts: {type: integer, format: int64, description: A job is parked after this many failures (3).}
        allowRowChange: {type: boolean, description: Whether a result may hold another number of rows than its inputs (false).}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}, description: Size classes of jobs; one must have no limit.}
        codec: {type: string, description: "`zstd` or `snappy`, for all Parquet that Weir writes (`zstd`)."}
    ThrottleSettings:
      type: object
      properties:
        slowFiles: {type: integer, format: int64, description: "The backlog from which adds are slowed (5,000)."}
        stopFiles: {type: integer, format: int64, description: "The backlog from which adds are refused; 0 turns the throttle off (20,000)."}
    RetentionSettings:
      type: object
      properties:
        deleteFiles: {type: boolean, description: "Whether removed files are deleted (true, but false with a given location)."}
        removedFileSeconds: {type: integer, format: int64, description: "How long removed files and past versions stay readable (86,400)."}
        commitSeconds: {type: integer, format: int64, description: "How long verdicts are remembered (86,400)."}
        logSeconds: {type: integer, format: int64, description: "How long log entries, job history and dead letters are kept (604,800)."}
        expire: {$ref: "#/components/schemas/Expiry"}
    Expiry:
      type: object
      description: Removes each partition some time after the span of its value has ended.
      properties:
        partition: {type: string, description: "A partition field of dates or times, such as `ts_day`."}
        afterSeconds: {type: integer, format: int64, description: 0 turns it off.}
    FoldSettings:
      type: object
      properties:
        foldRemovals: {type: integer, format: int64, description: "The removals in a stage after which it is folded, which keeps its listing fast (1,000)."}
    DeltaSettings:
      type: object
      properties:
        partitionTimestamps: {type: string, description: "How a `timestamp` partition value is spelled: `zoned` as Spark needs it, or `plain` for Trino 434 (`zoned`)."}
        features: {type: string, description: "Which reader features the table may come to need: any (`auto`), any but column mapping (`unmapped`), or none (`basic`). By default `unmapped`."}
    IcebergSettings:
      type: object
      properties:
        appends: {type: string, description: "If a user has changed the table since it was read, a commit through the catalog passes as far as blind appends go (`auto`), fails (`strict`) or passes (`merge`). By default `auto`."}
    TableSettings:
      type: object
      properties:
        location: {type: string, description: "An `s3://bucket/folder/` that overlaps no other table's."}
        schema: {type: array, nullable: true, x-omitempty: true, items: {$ref: "#/components/schemas/Column"}, description: "The columns, partition columns included. Without them files are opaque, and no Delta log is written."}
        partitionBy:
          type: array
          items: {type: string}
          description: "Columns, or with a schema also `year(c)`, `month(c)`, `day(c)`, `hour(c)`, `bucket(N, c)` and `truncate(N, c)`."
        sortBy: {type: array, items: {type: string}, description: The columns that compactors sort by.}
        key: {type: array, items: {type: string}, description: "The columns by which a row replaces another. It is fixed when the table is made, and makes them not nullable. None may be a float or nested."}
        sequenceBy: {type: string, description: "A column of a keyed table, fixed like the key. A row with a lower value there never replaces one with a higher."}
        verifyFiles: {type: boolean, description: "Whether each file is held against its commit and the schema at intake, and gets the `stats` of its footer. True by default if the table has a schema."}
        batching: {$ref: "#/components/schemas/BatchingSettings"}
        ingest: {$ref: "#/components/schemas/IngestSettings"}
        compaction: {$ref: "#/components/schemas/CompactionSettings"}
        throttle: {$ref: "#/components/schemas/ThrottleSettings"}
        retention: {$ref: "#/components/schemas/RetentionSettings"}
        stages: {$ref: "#/components/schemas/FoldSettings"}
        delta: {$ref: "#/components/schemas/DeltaSettings"}
        iceberg: {$ref: "#/components/schemas/IcebergSettings"}
    Table:
      type: object
      required: [name, location, transactionPrefix, schema, partitionBy, sortBy, verifyFiles, batching, compaction, throttle, retention,
        stages, version, commits, files, rows, bytes, queued, oldestQueuedSeconds, backlog, admission, parkedJobs, publishedVersion, lastError]
      properties:
        name: {type: string}
        location: {type: string}
        transactionPrefix: {type: string, description: The key prefix of transaction objects in the server's bucket.}
        schema: {type: array, nullable: true, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Column"}}
        partitionBy: {type: array, items: {type: string}}
        sortBy: {type: array, items: {type: string}}
        key: {type: array, x-go-type-skip-optional-pointer: true, items: {type: string}}
        sequenceBy: {type: string, x-go-type-skip-optional-pointer: true}
        verifyFiles: {type: boolean}
        batching: {$ref: "#/components/schemas/BatchingSettings"}
        ingest: {$ref: "#/components/schemas/IngestSettings"}
        compaction: {$ref: "#/components/schemas/CompactionSettings"}
        throttle: {$ref: "#/components/schemas/ThrottleSettings"}
        retention: {$ref: "#/components/schemas/RetentionSettings"}
        stages: {$ref: "#/components/schemas/FoldSettings"}
        delta: {$ref: "#/components/schemas/DeltaSettings"}
        iceberg: {$ref: "#/components/schemas/IcebergSettings"}
        fieldIds:
          type: array
          items: {type: integer}
          description: "The ids of the schema's fields, each before those within it. An array's element and a map's key and value have ids too."
          x-go-type-skip-optional-pointer: true
          x-go-name: FieldIDs
        lastFieldId: {type: integer, x-go-type-skip-optional-pointer: true, x-go-name: LastFieldID, description: The highest that any field has had.}
        physicalNames:
          type: object
          additionalProperties: {type: string}
          description: "By field id, the name that a field has in the files that Weir writes, where that is not its own."
          x-go-type: map[int]string
          x-go-type-skip-optional-pointer: true
        partitionSpecs: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/PartitionSpec"}, description: "All that its files may have, oldest first, once it has been altered."}
        deltaFeatures: {type: array, x-go-type-skip-optional-pointer: true, x-omitempty: false, items: {type: string}, description: The features that Delta's readers need for it.}
        rescued:
          type: object
          additionalProperties: {type: integer, format: int64}
          description: "The values of events that have been rescued, by field. Beyond 50 fields, they count as `*`."
          x-go-type-skip-optional-pointer: true
        version: {type: integer, format: int64}
        commits: {type: integer, format: int64, description: The commits applied since the table was created.}
        files: {type: integer, format: int64}
        rows: {type: integer, format: int64, description: With the unwritten ones.}
        bytes: {type: integer, format: int64}
        unwrittenRows: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: Rows that are committed but not in files yet.}
        oldestUnwrittenSeconds: {type: number, format: double, x-go-type-skip-optional-pointer: true, description: How long the oldest of those has waited.}
        queued: {type: integer, format: int64, description: Commits accepted but not yet flushed.}
        oldestQueuedSeconds: {type: number, format: double}
        backlog: {type: integer, format: int64, description: "Small files that await compaction, and files in the queue."}
        admission: {type: string, description: "`open`, `slow` or `stopped`."}
        parkedJobs: {type: integer, format: int64}
        queuedJobs: {type: object, x-go-type-skip-optional-pointer: true, additionalProperties: {type: integer, format: int64}, description: The jobs that wait in each group.}
        quarantined: {type: integer, format: int64, description: Live files that a compactor could not read. In a list it may be seconds old.}
        tags:
          type: object
          additionalProperties: {type: integer, format: int64}
          description: The version that each Iceberg tag keeps, by the tag's name. Tags are set and removed through the catalog.
          x-go-type-skip-optional-pointer: true
        keptUntil: {type: string, format: date-time, description: "For a deleted table: until when it can be undeleted."}
        publishedVersion: {type: integer, format: int64, description: The newest version that the Delta log shows.}
        lastError: {type: string, description: What keeps this table's background work from going on; empty when all is well.}
    RowPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {type: object, additionalProperties: true, x-go-type: json.RawMessage}}
    TablePage:
      type: object
      required: [tables]
      properties:
        tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
        nextCursor: {type: string}
    File:
      type: object
      required: [path, size, rows]
      properties:
        path: {type: string, description: "The object's key below the table's location, taken literally."}
        size: {type: integer, format: int64}
        rows: {type: integer, format: int64}
        deletedRows: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: "How many of `rows` are deleted. Only Weir gives it."}
        deletionVector: {type: string, x-go-type-skip-optional-pointer: true, description: "The path of the object that lists those, in Delta's format for a deletion vector."}
        partition:
          type: object
          description: "If left out, it is read from the path's `col=value` folders."
          additionalProperties: {type: string, nullable: true}
          x-go-type: Partition
          x-go-type-skip-optional-pointer: true
        stats:
          type: object
          description: "Delta's `minValues`, `maxValues` and `nullCount`. Readers skip files by them, so give only bounds that are sure."
          additionalProperties: true
          x-go-type: json.RawMessage
          x-go-type-skip-optional-pointer: true
    OffsetMove:
      type: object
      required: [source, from, to]
      properties:
        source: {type: string}
        from: {type: integer, format: int64, description: "Must equal the stored offset, unless the source is new."}
        to: {type: integer, format: int64}
    JobRef:
      type: object
      required: [id, token]
      properties:
        id: {type: string}
        token: {type: string}
    Commit:
      type: object
      properties:
        id: {type: string, x-go-type-skip-optional-pointer: true, description: "Without one, a commit that only adds gets its digest, and any other a fresh id."}
        add: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/File"}}
        remove: {type: array, x-go-type-skip-optional-pointer: true, items: {type: string}}
        removePartitions: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Partition"}}
        offsets: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/OffsetMove"}}
    TableCommit:
      allOf:
        - $ref: "#/components/schemas/Commit"
        - type: object
          required: [table]
          properties:
            table: {type: string}
            job: {$ref: "#/components/schemas/JobRef"}
    CommitList:
      type: object
      required: [commits]
      properties:
        commits: {type: array, items: {$ref: "#/components/schemas/TableCommit"}}
        ordered: {type: boolean, x-go-type-skip-optional-pointer: true, description: Whether a table's items after its first failure are `skipped`.}
    Rejection:
      type: object
      required: [code, detail]
      properties:
        code: {type: string}
        detail: {type: string}
    Receipt:
      type: object
      required: [table, id, digest, status]
      properties:
        table: {type: string}
        id: {type: string}
        digest: {type: string, description: "Identifies the body: of a commit whatever its key order and white space, and of rows byte for byte."}
        status: {type: string, description: "`committed`, `rejected`, `accepted` (queued), `refused` (no verdict; may be sent again), or `dry_run`."}
        version: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: "For a dry run, the table's."}
        rows: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: "How many, if the commit was sent as rows."}
        rescued: {type: integer, format: int64, description: "For events: the values that are kept in `_rescued`."}
        deadLetters: {type: integer, format: int64, description: "For events: those that could not be rows."}
        addedColumns: {type: array, items: {type: string}, description: "For events: the fields that this request has made columns."}
        added: {type: integer, format: int64, description: The files that an undo brings back.}
        removed: {type: integer, format: int64, description: The files that an undo takes out.}
        changed: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: The files that an undo leaves with other deleted rows.}
        commits: {type: integer, format: int64, description: "The users' commits that an undo takes out. A restore leaves it out beyond 5,000 versions, or the log's retention."}
        writers: {type: array, x-go-type-skip-optional-pointer: true, items: {type: string}, description: The first 20 token names among those commits.}
        rowsRemoved: {type: integer, format: int64, description: "The rows that an undo takes out. Unless its commits only append, rows that just move between files count here and in `rowsRestored`."}
        rowsRestored: {type: integer, format: int64, description: The rows that an undo brings back.}
        error: {$ref: "#/components/schemas/Rejection"}
    ReceiptList:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/Receipt"}}
    Transaction:
      type: object
      required: [id]
      properties:
        id: {type: string}
        object: {type: string, x-go-type-skip-optional-pointer: true}
        commits: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Commit"}}
    TransactionResult:
      type: object
      required: [id, results]
      properties:
        id: {type: string}
        version: {type: integer, format: int64, x-go-type-skip-optional-pointer: true}
        results: {type: array, items: {$ref: "#/components/schemas/Receipt"}}
    ErasureRequest:
      type: object
      required: [where]
      properties:
        where:
          type: object
          description: "A row is erased if each of these columns has one of its values. A member of a struct is named as in `user.mail`."
          additionalProperties: {type: array, items: {x-go-type: json.RawMessage, description: A value as rows have it.}}
        graceSeconds: {type: integer, format: int64, description: "How long readers have before the old files go, and stages before they are dropped (3,600)."}
    Erasure:
      type: object
      required: [id, table, state, columns, graceSeconds, rows, files, deletedObjects, deadLetters, createdAt, boundsGone]
      properties:
        id: {type: string}
        table: {type: string}
        by: {type: string, x-go-type-skip-optional-pointer: true, description: The name of the token that asked for it.}
        state: {type: string, description: "`running`, `hidden` (no reader of the newest version sees the rows), `erased` (no data object holds them) or `failed`."}
        detail: {type: string, x-go-type-skip-optional-pointer: true, description: "What it is waiting for, or why it has failed."}
        columns: {type: array, items: {type: string}}
        graceSeconds: {type: integer, format: int64}
        version: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: The first that is known to lack the rows.}
        rows: {type: integer, format: int64, description: The live rows that it has taken out.}
        files: {type: integer, format: int64, description: The live files that it has had rewritten.}
        deletedObjects: {type: integer, format: int64}
        deadLetters: {type: integer, format: int64, description: Those that it has deleted or cut.}
        removedTags: {type: array, items: {type: string}, x-go-type-skip-optional-pointer: true}
        droppedStages: {type: array, items: {type: string}, x-go-type-skip-optional-pointer: true}
        createdAt: {type: string, format: date-time}
        hiddenAt: {type: string, format: date-time}
        erasedAt: {type: string, format: date-time}
        boundsUntil: {type: string, format: date-time, description: "When the last statistics go that may quote a value. Until `boundsGone` it is an estimate, and never in the past."}
        boundsGone: {type: boolean}
    ErasurePage:
      type: object
      required: [erasures]
      properties:
        erasures: {type: array, items: {$ref: "#/components/schemas/Erasure"}}
        nextCursor: {type: string}
    Restore:
      type: object
      properties:
        id: {type: string, x-go-type-skip-optional-pointer: true, description: "As for a commit. Without one, every request is new."}
        version: {type: integer, format: int64}
        at: {type: string, format: date-time, description: "In place of version: the one that was newest then."}
        ifVersion: {type: integer, format: int64, description: "Refuse with `version_changed` if a user's commit came after this version. Give that of the dry run."}
        dryRun: {type: boolean, x-go-type-skip-optional-pointer: true, description: Only counts.}
    Revert:
      type: object
      properties:
        id: {type: string, x-go-type-skip-optional-pointer: true, description: "As for a commit. Without one, every request is new."}
        fromVersion: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: Give this or fromTime.}
        toVersion: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: By default the newest.}
        fromTime: {type: string, format: date-time, description: "In place of fromVersion: the first that was committed then or later."}
        toTime: {type: string, format: date-time, description: "In place of toVersion: the last that was committed by then."}
        idPrefix: {type: string, x-go-type-skip-optional-pointer: true, x-go-name: IDPrefix, description: Only commits whose ids start with this.}
        by: {type: string, x-go-type-skip-optional-pointer: true, description: Only commits that came with the token of this name.}
        dryRun: {type: boolean, x-go-type-skip-optional-pointer: true, description: Only counts.}
    Release:
      type: object
      required: [location]
      properties:
        location: {type: string}
        icebergMetadata: {type: string, x-go-type-skip-optional-pointer: true, description: The table's last Iceberg metadata file.}
    Credentials:
      type: object
      required: [accessKeyId, secretAccessKey, sessionToken, expiresAt, endpoint, region]
      properties:
        accessKeyId: {type: string, x-go-name: AccessKeyID}
        secretAccessKey: {type: string}
        sessionToken: {type: string}
        expiresAt: {type: string, format: date-time}
        endpoint: {type: string}
        region: {type: string}
        prefix: {type: string, x-go-type-skip-optional-pointer: true, description: "For an appender: the only folder, below the table's location, into which the keys put."}
    UploadRequest:
      type: object
      required: [paths]
      properties:
        paths: {type: array, items: {type: string}}
    Upload:
      type: object
      required: [path, url, headers, expiresAt]
      properties:
        path: {type: string}
        url: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        expiresAt: {type: string, format: date-time}
    UploadList:
      type: object
      required: [uploads]
      properties:
        uploads: {type: array, items: {$ref: "#/components/schemas/Upload"}}
    FileList:
      type: object
      required: [files]
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/File"}}
    FilePage:
      type: object
      required: [version, files]
      properties:
        version: {type: integer, format: int64}
        files: {type: array, items: {$ref: "#/components/schemas/File"}}
        nextCursor: {type: string}
    AppliedCommit:
      type: object
      required: [id, added, removed]
      properties:
        id: {type: string}
        kind: {type: string, x-go-type-skip-optional-pointer: true, description: "`append` only adds rows, `change` may remove some, `compaction` moves them, and `schema` changes the columns or the partitioning."}
        by: {type: string, x-go-type-skip-optional-pointer: true, description: "The name of its token, if that has one; `weir` for an expiry, and for the files of rows."}
        job: {type: string, description: "For a compaction, the job's id."}
        attempt: {$ref: "#/components/schemas/Attempt"}
        rows: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: "How many it was sent with, if as rows. Unless it has `added` files, a later commit with `rowsOf` adds them."}
        rowsOf: {$ref: "#/components/schemas/VersionRange"}
        undo: {$ref: "#/components/schemas/AppliedUndo"}
        added: {type: array, items: {$ref: "#/components/schemas/File"}}
        removed: {type: array, items: {type: string}}
        changed: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/ChangedFile"}, description: "The files of which it has deleted rows, unless it is an undo."}
    ChangedFile:
      type: object
      required: [path, deletedRows]
      properties:
        path: {type: string}
        deletedRows: {type: integer, format: int64, description: All that the file has lost so far.}
    VersionRange:
      type: object
      description: The versions whose rows Weir has written as this commit's files.
      required: [fromVersion, toVersion]
      properties:
        fromVersion: {type: integer, format: int64}
        toVersion: {type: integer, format: int64}
    AppliedUndo:
      type: object
      description: What a restore or a revert was asked for.
      properties:
        restore: {$ref: "#/components/schemas/Restore"}
        revert: {$ref: "#/components/schemas/Revert"}
    LogEntry:
      type: object
      required: [version, id, committedAt, commits]
      properties:
        version: {type: integer, format: int64}
        id: {type: string, description: The transaction's id.}
        object: {type: string, description: "The transaction object's key, unless it is shared."}
        sharedObject: {$ref: "#/components/schemas/SharedObject"}
        committedAt: {type: string, format: date-time}
        commits: {type: array, items: {$ref: "#/components/schemas/AppliedCommit"}}
    SharedObject:
      type: object
      description: Where the entry's batch lies in an object that has those of other tables too.
      required: [key, offset, length]
      properties:
        key: {type: string}
        offset: {type: integer, format: int64}
        length: {type: integer, format: int64}
    LogPage:
      type: object
      required: [entries]
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/LogEntry"}}
        nextCursor: {type: string}
    PartitionCounts:
      type: object
      required: [partition, files, rows, bytes]
      properties:
        partition: {$ref: "#/components/schemas/Partition"}
        files: {type: integer, format: int64}
        rows: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
    PartitionPage:
      type: object
      required: [partitions]
      properties:
        partitions: {type: array, items: {$ref: "#/components/schemas/PartitionCounts"}}
        nextCursor: {type: string}
    Offset:
      type: object
      required: [source, offset]
      properties:
        source: {type: string}
        offset: {type: integer, format: int64}
        owner: {type: string, x-go-type-skip-optional-pointer: true, description: "The name of the first token that moved it. A sender or appender of another name gets `forbidden`."}
    OffsetPage:
      type: object
      required: [offsets]
      properties:
        offsets: {type: array, items: {$ref: "#/components/schemas/Offset"}}
        nextCursor: {type: string}
    Attempt:
      type: object
      required: [attempt, worker, startedAt]
      properties:
        attempt: {type: integer, format: int64}
        worker: {type: string}
        startedAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time}
        outcome: {type: string, x-go-type-skip-optional-pointer: true, description: "`committed`, `failed`, `rejected`, `expired`, `stalled`, `released`, `interrupted` or `cancelled`; absent while it runs."}
        reason: {type: string, x-go-type-skip-optional-pointer: true}
    Job:
      type: object
      required: [id, table, partition, kind, group, state, attempt, leaseSeconds, location, outputPrefix, inputs, createdAt, attempts]
      properties:
        id: {type: string}
        table: {type: string}
        partition: {$ref: "#/components/schemas/Partition"}
        kind: {type: string, description: "`system`, `user` or `emergency`."}
        group: {type: string}
        state: {type: string, description: "`queued`, `leased`, `finished`, `parked` or `cancelled`."}
        attempt: {type: integer, format: int64}
        leaseSeconds: {type: integer, format: int64}
        location: {type: string}
        outputPrefix: {type: string, description: Every output's path is this plus a name.}
        inputs: {type: array, items: {$ref: "#/components/schemas/File"}}
        createdAt: {type: string, format: date-time}
        retryAt: {type: string, format: date-time, description: When a parked job is queued again.}
        rowsDone: {type: integer, format: int64, description: The running attempt's last reported progress.}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}, description: The last 100 attempts.}
        token: {type: string, x-go-type-skip-optional-pointer: true, description: Only in the lease reply.}
        schema: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Column"}, description: Only in the lease reply.}
        sortBy:
          type: array
          items: {type: string}
          description: Only in the lease reply.
          x-go-type-skip-optional-pointer: true
          x-omitempty: false
          x-omitzero: true
        targetBytes: {type: integer, format: int64, x-go-type-skip-optional-pointer: true, description: Only in the lease reply.}
        codec: {type: string, x-go-type-skip-optional-pointer: true, description: "Only in the lease reply: the table's `compaction.codec`."}
        fieldIds:
          type: array
          items: {type: integer}
          description: "Only in the lease reply: the table's `fieldIds`."
          x-go-type-skip-optional-pointer: true
          x-go-name: FieldIDs
        hasFieldIds:
          type: array
          items: {type: boolean}
          description: "Only in the lease reply: whether each input has the table's field ids. If so, go by those, and else by names."
          x-go-type-skip-optional-pointer: true
          x-go-name: HasFieldIDs
        hasDropped: {type: boolean, x-go-type-skip-optional-pointer: true, description: "Inputs may have fields that the schema has no more, which the outputs must lack."}
        columnValues: {$ref: "#/components/schemas/Partition"}
        keepPartitionColumns: {type: boolean, x-go-type-skip-optional-pointer: true, description: "The outputs must have the columns of `columnValues`, which are those that the partition gives."}
        intoSpec: {$ref: "#/components/schemas/PartitionSpec"}
    JobPage:
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        planned: {type: integer, description: "Only from `compactions`: how many jobs it planned, shown or not."}
        nextCursor: {type: string}
    Heartbeat:
      type: object
      required: [token]
      properties:
        token: {type: string}
        rowsDone: {type: integer, format: int64}
    Lease:
      type: object
      required: [expiresAt]
      properties:
        expiresAt: {type: string, format: date-time}
    Completion:
      type: object
      required: [token, outputs]
      properties:
        token: {type: string}
        outputs: {type: array, items: {$ref: "#/components/schemas/File"}}
    Failure:
      type: object
      required: [token]
      properties:
        token: {type: string}
        reason: {type: string, x-go-type-skip-optional-pointer: true}
        badInputs: {type: array, x-go-type-skip-optional-pointer: true, items: {type: string}}
        reasons:
          type: object
          description: By path, what is wrong with a bad input. One that has none here gets `reason`.
          additionalProperties: {type: string}
          x-go-type-skip-optional-pointer: true
        release: {type: boolean, x-go-type-skip-optional-pointer: true}
    Compaction:
      type: object
      properties:
        partition: {$ref: "#/components/schemas/Partition"}
        rewrite: {type: boolean, x-go-type-skip-optional-pointer: true, description: "Plans the files that may have an earlier schema or spec instead, whatever their size. From then on, jobs move files into the current spec."}
    Alteration:
      type: object
      required: [changes]
      properties:
        id: {type: string, x-go-type-skip-optional-pointer: true, description: "As for a commit. Without one, every request is new."}
        changes: {type: array, items: {$ref: "#/components/schemas/ShapeChange"}}
        dryRun: {type: boolean, x-go-type-skip-optional-pointer: true, description: Only shows the table as it would be.}
    ShapeChange:
      type: object
      description: Has one member, and `to` with `rename` or `widen`.
      properties:
        add: {$ref: "#/components/schemas/NewField"}
        rename: {$ref: "#/components/schemas/FieldPath"}
        drop: {$ref: "#/components/schemas/FieldPath"}
        widen: {$ref: "#/components/schemas/FieldPath"}
        nullable: {$ref: "#/components/schemas/FieldPath"}
        to: {type: string, x-go-type-skip-optional-pointer: true, description: "The new name, or a larger integer, `double`, or a decimal of more digits."}
        partitionBy: {type: array, items: {type: string}, description: For new files; old ones stay where they are.}
    NewField:
      type: object
      required: [name, type]
      properties:
        name: {$ref: "#/components/schemas/FieldPath"}
        type: {description: As that of a column.}
    FieldPath:
      description: A column's name, or the list of names down to a nested field. An array's items are `element`, and a map's `value`.
      x-go-type: "[]string"
    PartitionSpec:
      type: object
      required: [partitionBy, names, sourceIds]
      properties:
        partitionBy: {type: array, items: {type: string}}
        names: {type: array, items: {type: string}, description: What a partition calls each of those. It stays when a column is renamed.}
        sourceIds: {type: array, items: {type: integer}, x-go-name: SourceIDs, description: The field id of the column of each.}
    QuarantinedFile:
      allOf:
        - $ref: "#/components/schemas/File"
        - type: object
          required: [reason]
          properties:
            reason: {type: string}
    QuarantinePage:
      type: object
      required: [files]
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/QuarantinedFile"}}
        nextCursor: {type: string}
    DeadLetter:
      type: object
      required: [id, reason, at, body]
      properties:
        id: {type: string, description: "The commit's or the stream entry's id, or one that starts with `event-`."}
        reason: {type: string}
        at: {type: string, format: date-time}
        body: {type: string, description: "The entry's first 64 KiB as text, or whole events."}
    DeadLetterPage:
      type: object
      required: [deadLetters]
      properties:
        deadLetters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        nextCursor: {type: string}
    StageSettings:
      type: object
      properties:
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}, description: The partitions whose files may be removed in the stage; by default all.}
        ttlSeconds: {type: integer, format: int64, description: "How long after its last change the stage is dropped (86,400)."}
    Stage:
      type: object
      required: [name, table, state, baseVersion, publishId, ttlSeconds, createdAt, expiresAt, folds, sealedLayers]
      properties:
        name: {type: string}
        table: {type: string}
        state: {type: string, description: "`open`, `publishing` or `rejected`."}
        baseVersion: {type: integer, format: int64}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}, description: The held partitions; absent if all are held.}
        publishId: {type: string, description: The id of the commit that publishes the stage.}
        ttlSeconds: {type: integer, format: int64}
        createdAt: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time}
        folds: {type: integer, format: int64}
        sealedLayers: {type: integer, format: int64, description: Layers of changes that wait for a fold to end.}
    StagePage:
      type: object
      required: [stages]
      properties:
        stages: {type: array, items: {$ref: "#/components/schemas/Stage"}}
        nextCursor: {type: string}
    StageChange:
      type: object
      properties:
        id: {type: string, x-go-type-skip-optional-pointer: true, description: "With an id, a repeat does nothing. Without one, adding a staged file again or removing a removed one is no fault."}
        add: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/File"}}
        remove: {type: array, x-go-type-skip-optional-pointer: true, items: {type: string}}
        removePartitions: {type: array, x-go-type-skip-optional-pointer: true, items: {$ref: "#/components/schemas/Partition"}}
    Difference:
      type: object
      required: [type, path]
      properties:
        type: {type: string, description: "`added` or `removed`."}
        path: {type: string}
    DiffPage:
      type: object
      required: [changes]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Difference"}}
        nextCursor: {type: string}
