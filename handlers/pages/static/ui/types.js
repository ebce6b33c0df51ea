// The parts of openapi.yaml's schemas that the dashboard reads. Only type checkers load this file.

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string} location
 * @property {string} transactionPrefix
 * @property {Column[] | null} schema
 * @property {string[]} partitionBy
 * @property {string[]} [key]
 * @property {string} [sequenceBy]
 * @property {Record<string, number>} [tags]
 * @property {Record<string, number>} [rescued]
 * @property {object} ingest
 * @property {object} batching
 * @property {object} retention
 * @property {object} delta
 * @property {object} iceberg
 * @property {{enabled: boolean}} compaction
 * @property {{slowFiles: number, stopFiles: number}} throttle
 * @property {number} version
 * @property {number} publishedVersion
 * @property {number} commits
 * @property {number} files
 * @property {number} rows
 * @property {number} bytes
 * @property {number} queued
 * @property {number} oldestQueuedSeconds
 * @property {number} [unwrittenRows]
 * @property {number} [oldestUnwrittenSeconds]
 * @property {number} backlog
 * @property {string} admission
 * @property {number} parkedJobs
 * @property {Record<string, number>} [queuedJobs]
 * @property {number} quarantined
 * @property {string} lastError
 */

/** @typedef {{name: string, type: ColumnType, nullable?: boolean}} Column */
/**
 * @typedef {string | {type: "struct", fields: Column[]} | {type: "array", elementType: ColumnType}
 *   | {type: "map", keyType: ColumnType, valueType: ColumnType}} ColumnType
 */
/** @typedef {{id: string, reason: string, at: string, body: string}} DeadLetter */
/** @typedef {Record<string, string | null>} Partition */
/** @typedef {{partition: Partition, files: number, rows: number, bytes: number}} PartitionCounts */
/** @typedef {{path: string, size: number, rows: number, deletedRows?: number}} DataFile */
/**
 * @typedef {{id: string, by?: string, job?: string, attempt?: Attempt, rows?: number, rowsOf?: object, undo?: object,
 *   added: DataFile[], removed: string[]}} Commit
 */
/**
 * @typedef {{version?: number, commits?: number, writers?: string[], rowsRemoved: number, rowsRestored: number,
 *   added: number, removed: number, changed?: number}} Undone
 */
/** @typedef {{version: number, committedAt: string, commits: Commit[]}} LogEntry */
/** @typedef {{attempt: number, worker: string, startedAt: string, endedAt?: string, outcome?: string, reason?: string}} Attempt */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {Partition} partition
 * @property {string} kind
 * @property {string} group
 * @property {string} state
 * @property {DataFile[]} inputs
 * @property {Attempt[]} attempts
 * @property {string} createdAt
 * @property {string} [retryAt]
 * @property {number} [rowsDone]
 */

/**
 * A part of a table's page that loads its own data.
 * @typedef {{node: HTMLElement, everyMs: number, refresh: (table: Table) => Promise<void>}} Panel
 */

export {};
