package native

import (
	"cmp"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/compaction"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/staging"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/transform"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/rules/throttle"
)

// views converts the items of a list for a reply.
func views[T, View any](items []T, view func(T) View) []View {
	converted := make([]View, len(items))
	for i, item := range items {
		converted[i] = view(item)
	}
	return converted
}

// optional returns nil for the zero value, which the reply then leaves out.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func optionalTime(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

func seconds(span table.Seconds) *int64 { return new(int64(span)) }

func viewSchema(columns schema.Schema) []api.Column {
	if columns == nil {
		return nil
	}
	return views(columns, func(f schema.Field) api.Column {
		column := api.Column{Name: f.Name, Type: f.Type}
		if f.Required {
			column.Nullable = new(false)
		}
		return column
	})
}

func viewTable(s throttle.Status) api.Table {
	rows := s.Rows
	if !s.Keyed() { // there, an unwritten row may replace or delete another
		rows += s.Unwritten.Rows
	}
	return api.Table{
		Name: s.Name, Location: s.Location.String(), TransactionPrefix: objectkey.Transactions(s.ID),
		Schema: viewSchema(s.Schema), FieldIDs: s.Schema.IDs(), PartitionBy: s.PartitionBy, SortBy: s.SortBy, VerifyFiles: s.VerifyFiles,
		Key: s.Key, SequenceBy: s.SequenceBy,
		Batching:   api.BatchingSettings{MaxCommits: &s.Batching.MaxCommits, WindowMs: &s.Batching.WindowMs},
		Ingest:     &api.IngestSettings{WindowMs: &s.Ingest.WindowMs, UnknownFields: &s.Ingest.UnknownFields},
		Compaction: viewCompaction(s.Compaction),
		Throttle:   api.ThrottleSettings{SlowFiles: &s.Throttle.SlowFiles, StopFiles: &s.Throttle.StopFiles},
		Retention:  viewRetention(s.Retention),
		Stages:     api.FoldSettings{FoldRemovals: &s.Folding.FoldRemovals},
		Iceberg:    &api.IcebergSettings{Appends: &s.Iceberg.Appends},
		Delta:      &api.DeltaSettings{PartitionTimestamps: &s.Delta.PartitionTimestamps, Features: &s.Delta.Features},

		LastFieldID: s.Schemas.LastFieldID, PhysicalNames: s.Schemas.PhysicalNames, PartitionSpecs: viewSpecs(s.Table),
		DeltaFeatures: s.FeaturesAt(s.Schemas.CurrentID, s.Version), Rescued: viewRescued(s.Rescued),

		Version: s.Version, Commits: s.Commits, Files: s.Files, Rows: rows, Bytes: s.Bytes,
		UnwrittenRows: s.Unwritten.Rows, OldestUnwrittenSeconds: s.OldestUnwritten.Seconds(),
		Queued: s.Queued, OldestQueuedSeconds: s.OldestQueued.Seconds(), Backlog: s.Backlog, Admission: string(s.Gate),
		Quarantined: &s.Quarantined, QueuedJobs: viewQueuedJobs(s.QueuedJobs), ParkedJobs: s.ParkedJobs, PublishedVersion: s.Cursors[table.DeltaCursor], LastError: s.LastError(),
		Tags: viewTags(s.Tags),
	}
}

func viewSpecs(t *table.Table) (specs []api.PartitionSpec) {
	for id := range t.Specs {
		specs = append(specs, viewSpec(t, id))
	}
	return specs
}

func viewSpec(t *table.Table, id int) api.PartitionSpec {
	fields := t.FieldsOfSpec(id)
	return api.PartitionSpec{
		PartitionBy: views(fields, transform.Field.String), Names: views(fields, func(f transform.Field) string { return f.Name }),
		SourceIDs: views(t.Specs[id].Fields, func(f table.SpecField) int { return f.SourceID }),
	}
}

func viewRescued(counts []table.FieldCount) map[string]int64 {
	byField := map[string]int64{}
	for _, count := range counts {
		byField[count.Field] = count.Count
	}
	return byField
}

func viewTags(tags []table.Tag) map[string]int64 {
	versions := map[string]int64{}
	for _, tag := range tags {
		versions[tag.Name] = tag.Version
	}
	return versions
}

func viewCompaction(c table.Compaction) api.CompactionSettings {
	groups := views(c.Groups, func(g table.Group) api.Group { return api.Group{Name: g.Name, MaxBytes: g.MaxBytes} })
	return api.CompactionSettings{
		Enabled: &c.Enabled, Ratio: &c.Ratio, MinFiles: &c.MinFiles, MaxFiles: &c.MaxFiles, TargetBytes: &c.TargetBytes,
		MaxAgeSeconds: seconds(c.MaxAgeSeconds), LeaseSeconds: seconds(c.LeaseSeconds), StallSeconds: seconds(c.StallSeconds),
		MaxAttempts: &c.MaxAttempts, AllowRowChange: &c.AllowRowChange, Groups: &groups, Codec: new(string(c.Codec)),
	}
}

func viewQueuedJobs(queued map[string]table.KindCounts) map[string]int64 {
	totals := map[string]int64{}
	for group, counts := range queued {
		totals[group] = counts.Total()
	}
	return totals
}

func viewRetention(r table.Retention) api.RetentionSettings {
	view := api.RetentionSettings{
		DeleteFiles: &r.DeleteFiles, RemovedFileSeconds: seconds(r.RemovedFileSeconds),
		CommitSeconds: seconds(r.CommitSeconds), LogSeconds: seconds(r.LogSeconds),
	}
	if r.Expire.AfterSeconds > 0 {
		view.Expire = &api.Expiry{Partition: &r.Expire.Partition, AfterSeconds: seconds(r.Expire.AfterSeconds)}
	}
	return view
}

func viewReceipt(r txlog.Receipt) api.Receipt {
	view := api.Receipt{Table: r.Table, ID: r.ID, Digest: r.Digest, Status: string(r.Status), Version: r.Version, Rows: r.Rows}
	if r.Error != nil {
		view.Error = &api.Rejection{Code: string(r.Error.Code), Detail: r.Error.Detail}
	}
	return view
}

func viewPartition(key datafile.PartitionKey) api.Partition { return api.Partition(key.Values()) }

// viewFile leaves out a partition that has no values, which viewLive shows.
func viewFile(f datafile.File) api.File {
	view := api.File{Path: f.Path, Size: f.Size, Rows: f.Rows, DeletedRows: f.Vector.Rows, Stats: []byte(f.Stats)}
	if f.Partition != datafile.Unpartitioned {
		view.Partition = viewPartition(f.Partition)
	}
	return view
}

func viewLive(t *table.Table, f *datafile.Live) api.File {
	return withVector(f.Vector, objectkey.Vector(t.ID, f.Vector.ID), api.File{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: viewPartition(f.Partition), Stats: []byte(f.Stats)})
}

func withVector(vector datafile.Vector, path string, view api.File) api.File {
	if vector.Rows > 0 {
		view.DeletedRows, view.DeletionVector = vector.Rows, path
	}
	return view
}

func viewQuarantined(f *datafile.Live) api.QuarantinedFile {
	return api.QuarantinedFile{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: viewPartition(f.Partition), Reason: f.Quarantine}
}

func viewAttempt(a compaction.Attempt) api.Attempt {
	return api.Attempt{
		Attempt: a.Attempt, Worker: a.Worker, StartedAt: a.StartedAt, EndedAt: optionalTime(a.EndedAt), Outcome: string(a.Outcome), Reason: a.Reason,
	}
}

func viewJob(t *table.Table, job *compaction.Job) api.Job {
	return api.Job{
		ID: job.ID, Table: t.Name, Partition: viewPartition(job.Partition), Kind: string(job.Kind), Group: job.Group, State: string(job.State),
		Attempt: job.Attempt, LeaseSeconds: int64(cmp.Or(job.LeaseSeconds, t.Compaction.LeaseSeconds)),
		Location: t.Location.String(), OutputPrefix: compaction.OutputPrefix(t, job),
		Inputs: views(job.Inputs, func(in datafile.File) api.File {
			leftOut, path := job.LeftOut(t.ID, &in)
			return withVector(leftOut, path, api.File{Path: in.Path, Size: in.Size, Rows: in.Rows})
		}),
		CreatedAt: job.CreatedAt, RetryAt: optionalTime(job.RetryAt), RowsDone: optional(job.RowsDone), Attempts: views(job.Attempts, viewAttempt),
	}
}

func viewJobs(t *table.Table, all []*compaction.Job) []api.Job {
	return views(all, func(job *compaction.Job) api.Job { return viewJob(t, job) })
}

// viewLease is the only view of a job that shows its token.
func viewLease(t *table.Table, job *compaction.Job) api.Job {
	view := viewJob(t, job)
	view.Token = job.Token
	t = t.Stored()
	view.Schema = viewSchema(t.Schema)
	view.SortBy = append([]string{}, t.SortBy...) // shown even if it is empty
	view.FieldIDs = t.Schema.IDs()
	view.Codec = string(t.Compaction.Codec)
	view.TargetBytes = t.Compaction.TargetBytes
	if t.Schema == nil {
		return view
	}
	// Files of rows from before traits were recorded have ids too.
	view.HasFieldIDs = views(job.Inputs, func(in datafile.File) bool {
		return in.Traits&datafile.HasIDs != 0 || objectkey.IsRowFile(t.ID, in.Path)
	})
	view.HasDropped = len(t.Schemas.AllFields(t.Schema).IDs()) > len(view.FieldIDs)
	view.ColumnValues = new(api.Partition(t.ColumnValues(job.Partition.Values())))
	view.KeepPartitionColumns = t.Rewriting.Wanted&datafile.HasPartitionColumns != 0 || t.Lacks(&datafile.File{Partition: job.Partition})&datafile.HasPartitionColumns != 0
	if job.ChangesSpec() {
		view.IntoSpec = new(viewSpec(t, t.SpecID))
	}
	return view
}

func viewStage(t *table.Table, s *staging.Stage) api.Stage {
	view := api.Stage{
		Name: s.Name, Table: t.Name, State: string(s.State), BaseVersion: s.Base, PublishID: s.PublishID(), TTLSeconds: int64(s.TTL),
		CreatedAt: s.CreatedAt, ExpiresAt: s.ExpiresAt, Folds: s.Folds, SealedLayers: s.SealedLayers(),
	}
	if s.Partitions != nil {
		view.Partitions = new(views(s.Partitions, viewPartition))
	}
	return view
}
