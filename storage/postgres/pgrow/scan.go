package pgrow

import (
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// The columns that scanLive reads. A change never needs a stored file's stats or ETag.
const (
	LockColumns    = `key, partition, size, rows, added_version, added_at, job_id, quarantine, NULL::bytea, '', traits`
	IndexColumns   = `key, partition, size, rows, added_version, added_at, job_id, quarantine, NULL::bytea, etag, traits`
	LiveColumns    = `key, partition, size, rows, added_version, added_at, job_id, quarantine, stats, etag, traits`
	RemovedColumns = `key, partition, size, rows, added_version, NULL::timestamptz, '', '', stats, etag, traits`
)

func ScanLive(row pgx.CollectableRow) (*datafile.Live, error) {
	var f datafile.Live
	var key, partition string
	err := row.Scan(&key, &partition, &f.Size, &f.Rows, &f.AddedVersion, TimeOrZero{Into: &f.AddedAt}, &f.Job, &f.Quarantine, (*[]byte)(&f.Stats), &f.ETag, &f.Traits)
	if err != nil {
		return nil, err
	}
	f.Path = TrimTableID(key)
	f.Partition = datafile.PartitionKey(TrimTableID(partition))
	return &f, nil
}

const (
	JobColumns = `id, partition, rank, weight, created_at, state, since, size_group, attempt, failures, token,
		lease_seconds, rows_done, expires_at, stalls_at, retry_at, attempts, inputs, erasing`
	LockJobs = `SELECT ` + JobColumns + ` FROM jobs WHERE id = ANY($1) FOR UPDATE`
)

func ScanJob(row pgx.CollectableRow) (*compaction.Job, error) {
	var j compaction.Job
	var rank int
	var attempts, inputs []byte
	err := row.Scan(&j.ID, &j.Partition, &rank, &j.Weight, TimeOrZero{Into: &j.CreatedAt}, &j.State, TimeOrZero{Into: &j.Since}, &j.Group,
		&j.Attempt, &j.Failures, &j.Token, &j.LeaseSeconds, &j.RowsDone,
		TimeOrZero{Into: &j.ExpiresAt}, TimeOrZero{Into: &j.StallsAt}, TimeOrZero{Into: &j.RetryAt}, &attempts, &inputs, &j.Erasing)
	if err != nil {
		return nil, err
	}
	j.Kind = table.JobKinds[rank]
	err = errors.Join(json.Unmarshal(attempts, &j.Attempts), json.Unmarshal(inputs, &j.Inputs))
	for i := range j.Inputs {
		j.Inputs[i].Partition = j.Partition
	}
	return &j, err
}

// EncodeInputs leaves out all of a job's inputs that the job's row or their own rows have.
func EncodeInputs(j *compaction.Job) ([]byte, error) {
	return json.Marshal(Column(j.Inputs, func(f datafile.File) datafile.File {
		return datafile.File{Path: f.Path, Size: f.Size, Rows: f.Rows, Traits: f.Traits, Vector: f.Vector}
	}))
}

const OffsetColumns = `key, value, owner`

func ScanOffset(row pgx.CollectableRow) (offset txlog.Offset, err error) {
	if err := row.Scan(&offset.Source, &offset.Offset, &offset.Owner); err != nil {
		return offset, err
	}
	offset.Source = TrimTableID(offset.Source)
	return offset, nil
}

const (
	CountsColumns    = `key, files, rows, bytes, small, free, waiting, running, held_through, plan_at`
	SelectPartitions = `SELECT ` + CountsColumns + ` FROM partitions WHERE key = ANY($1)`
	// SomePartitions takes a table's first and last key, and the keys wanted or NULL for all.
	SomePartitions = ` WHERE key > $1 AND key < $2 AND ($3::text[] IS NULL OR key = ANY($3))`
	// SmallInPartition picks the small files of the partition p, given the size from which a file is not small as $4.
	// It is table.State's own rule, for rows too many to load.
	SmallInPartition = ` partition = p.key AND size < $4 AND added_version > p.held_through AND quarantine = ''`
)

func ScanCounts(row pgx.CollectableRow) (*compaction.PartitionCounts, error) {
	var p compaction.PartitionCounts
	var key string
	if err := row.Scan(&key, &p.Files, &p.Rows, &p.Bytes, &p.Small, &p.Free, &p.Waiting, &p.Running, &p.HeldThrough, TimeOrZero{Into: &p.PlanAt}); err != nil {
		return nil, err
	}
	p.Key = datafile.PartitionKey(TrimTableID(key))
	return &p, nil
}

const SelectVerdicts = `
	SELECT key, digest, version, code, detail, coalesce(rows, 0), coalesce(by_name, ''), (
		SELECT json_agg(record ORDER BY u.version) FROM undos u WHERE table_id = left(key, 12) AND u.version > v.version AND v.version > 0)
	FROM verdicts v WHERE key = ANY($1)`

func ScanVerdict(row pgx.Row, into map[string]txlog.Verdict) error {
	var key, code, detail string
	var digest []byte
	var verdict txlog.Verdict
	var undos []txlog.UndoRecord
	if err := row.Scan(&key, &digest, &verdict.Version, &code, &detail, &verdict.Rows, &verdict.By, &undos); err != nil {
		return err
	}
	verdict.Digest = hex.EncodeToString(digest)
	if code != "" {
		verdict.Rejection = &fault.Error{Code: fault.Code(code), Detail: detail}
	}
	id := TrimTableID(key)
	into[id] = verdict.AfterUndos(key[:ident.IDLength], id, undos)
	return nil
}

const SelectTransaction = `SELECT substr(key, 13), digest, reply FROM transactions WHERE key = $1`
