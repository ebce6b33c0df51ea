package table

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/schema"
)

// Limits of one request, and so of one batch and one job.
const (
	MaxBodyBytes = 8 << 20
	MaxItems     = 10_000
)

// DefaultGroup serves jobs of any size unless a table says otherwise.
const DefaultGroup = "default"

const (
	maxSeconds  = 100 * 365 * 24 * 60 * 60
	maxWindowMs = 60_000
	maxGroups   = 16
	// maxKeyColumns bounds partitionBy and sortBy.
	maxKeyColumns = 32
	maxCount      = 1 << 50
)

// Seconds is a span of time as settings give it.
type Seconds int64

// Duration converts the span.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// Settings are what a user chooses for a table.
type Settings struct {
	Schema      schema.Schema `json:"schema,omitzero"`
	PartitionBy []string      `json:"partitionBy"`
	SortBy      []string      `json:"sortBy"`
	// Key names the columns by which a row replaces another. With SequenceBy, it does not if its value there is lower.
	Key         []string   `json:"key,omitempty"`
	SequenceBy  string     `json:"sequenceBy,omitzero"`
	VerifyFiles bool       `json:"verifyFiles"`
	Batching    Batching   `json:"batching"`
	Ingest      Ingest     `json:"ingest,omitzero"`
	Compaction  Compaction `json:"compaction"`
	Throttle    Throttle   `json:"throttle"`
	Retention   Retention  `json:"retention"`
	Folding     Folding    `json:"stages"`
	Delta       Delta      `json:"delta,omitzero"`
	Iceberg     Iceberg    `json:"iceberg,omitzero"`
	Catalog     Catalog    `json:"-"`

	// Schemas numbers Schema and those before it. Specs is nil until the table has changed shape, and then has PartitionBy at SpecID.
	Schemas schema.History `json:"-"`
	Specs   []Spec         `json:"-"`
	SpecID  int            `json:"-"`
}

// Batching shapes the batches that workers flush.
type Batching struct {
	MaxCommits int64 `json:"maxCommits"`
	WindowMs   int64 `json:"windowMs"`
}

// Ingest rules how rows are taken.
type Ingest struct {
	// WindowMs is how long committed rows wait for more before they become files.
	WindowMs      int64  `json:"windowMs"`
	UnknownFields string `json:"unknownFields"`
}

// What can be done with a field that the table lacks.
const (
	Refuse = "refuse"
	Ignore = "ignore"
	Add    = "add"
)

// Compaction rules the planning and the life of jobs.
type Compaction struct {
	Enabled        bool    `json:"enabled"`
	Ratio          float64 `json:"ratio"`
	MinFiles       int64   `json:"minFiles"`
	MaxFiles       int64   `json:"maxFiles"`
	TargetBytes    int64   `json:"targetBytes"`
	MaxAgeSeconds  Seconds `json:"maxAgeSeconds"`
	LeaseSeconds   Seconds `json:"leaseSeconds"`
	StallSeconds   Seconds `json:"stallSeconds"`
	MaxAttempts    int64   `json:"maxAttempts"`
	AllowRowChange bool    `json:"allowRowChange"`
	Groups         []Group `json:"groups"`
	// Codec is for all Parquet that Weir writes.
	Codec Codec `json:"codec,omitzero"`
}

// Codec names a way to compress Parquet.
type Codec string

// The codecs that a table can have.
const (
	Zstd   Codec = "zstd"
	Snappy Codec = "snappy"
)

// Group is a size class of jobs. MaxBytes 0 is no limit.
type Group struct {
	Name     string `json:"name"`
	MaxBytes int64  `json:"maxBytes"`
}

// Throttle gives the backlogs from which writers are slowed and stopped.
type Throttle struct {
	SlowFiles int64 `json:"slowFiles"`
	StopFiles int64 `json:"stopFiles"`
}

// Retention says how long the past is kept.
type Retention struct {
	DeleteFiles        bool    `json:"deleteFiles"`
	RemovedFileSeconds Seconds `json:"removedFileSeconds"`
	CommitSeconds      Seconds `json:"commitSeconds"`
	LogSeconds         Seconds `json:"logSeconds"`
	Expire             Expiry  `json:"expire,omitzero"`
}

// Folding says after how many removals a stage is folded.
type Folding struct {
	FoldRemovals int64 `json:"foldRemovals"`
}

// Delta shapes the Delta log.
type Delta struct {
	// PartitionTimestamps is how a partition's value of the type timestamp is encoded.
	PartitionTimestamps string `json:"partitionTimestamps"`
	// Features says which reader features the table may come to need: Auto for any, Unmapped or Basic.
	Features string `json:"features,omitzero"`
}

// Basic keeps a table readable for all of Delta's readers. Unmapped leaves out only column mapping, since DuckDB 1.5 can read nulls from a
// table with that, and gives no error.
const Basic, Unmapped = "basic", "unmapped"

// Spark reads a Plain timestamp in the zone of its session, and Trino 434 cannot parse a Zoned one.
const (
	Zoned = "zoned"
	Plain = "plain"
)

// DefaultSettings are those of a table created with an empty body.
func DefaultSettings() Settings {
	const day = 24 * 60 * 60
	return Settings{
		Batching: Batching{MaxCommits: MaxItems},
		Ingest:   Ingest{WindowMs: 200, UnknownFields: Refuse},
		Compaction: Compaction{
			Enabled: true, Ratio: 3, MinFiles: 10, MaxFiles: 100, TargetBytes: 128 << 20,
			MaxAgeSeconds: 600, LeaseSeconds: 30, StallSeconds: 600, MaxAttempts: 3,
			Groups: []Group{{Name: DefaultGroup}}, Codec: Zstd,
		},
		Throttle:  Throttle{SlowFiles: 5_000, StopFiles: 20_000},
		Retention: Retention{DeleteFiles: true, RemovedFileSeconds: day, CommitSeconds: day, LogSeconds: 7 * day},
		Folding:   Folding{FoldRemovals: 1_000},
		Delta:     Delta{PartitionTimestamps: Zoned, Features: Unmapped},
		Iceberg:   Iceberg{Appends: Auto},
	}
}

// Throttles reports whether the table ever holds writers back.
func (s *Settings) Throttles() bool { return s.Compaction.Enabled && s.Throttle.StopFiles > 0 }

// SmallBytes is the size from which a file is left alone: half of the target, rounded up.
func (c *Compaction) SmallBytes() int64 { return (c.TargetBytes + 1) / 2 }

// GroupFor names the smallest group that takes a job of this size.
func (c *Compaction) GroupFor(inputBytes int64) string {
	var best Group
	for _, group := range c.Groups {
		fits := group.MaxBytes == 0 || inputBytes <= group.MaxBytes
		smaller := group.MaxBytes != 0 && (best.MaxBytes == 0 || group.MaxBytes < best.MaxBytes)
		if fits && (best.Name == "" || smaller) {
			best = group
		}
	}
	return best.Name
}

// Check reports all that is wrong with the settings in one message.
func (s *Settings) Check() error {
	return faultList(slices.Concat(s.rangeFaults(), s.Compaction.groupFaults(), s.columnFaults(), s.shapeFaults(), s.keyedFaults(), s.expiryFaults()))
}

func faultList(faults []string) error {
	const shown = 20
	if len(faults) == 0 {
		return nil
	}
	if len(faults) > shown {
		faults = append(faults[:shown], fmt.Sprintf("and %d more", len(faults)-shown))
	}
	return fault.Invalidf("%s", strings.Join(faults, "; "))
}

func (s *Settings) rangeFaults() []string {
	var faults []string
	within := func(field string, value, low, high int64) {
		if value < low || value > high {
			faults = append(faults, fmt.Sprintf("%s is %d, but must be from %d to %d", field, value, low, high))
		}
	}
	span := func(field string, value Seconds) { within(field, int64(value), 1, maxSeconds) }
	notBelow := func(field string, value int64, other string, floor int64) {
		if value < floor {
			faults = append(faults, fmt.Sprintf("%s (%d) must not be below %s (%d)", field, value, other, floor))
		}
	}
	oneOf := func(field, value string, allowed ...string) {
		last := len(allowed) - 1
		if !slices.Contains(allowed, value) {
			faults = append(faults, fmt.Sprintf(`%s is %.40q, but must be "%s" or %q`, field, value, strings.Join(allowed[:last], `", "`), allowed[last]))
		}
	}
	c := s.Compaction
	within("batching.maxCommits", s.Batching.MaxCommits, 1, MaxItems)
	within("batching.windowMs", s.Batching.WindowMs, 0, maxWindowMs)
	within("ingest.windowMs", s.Ingest.WindowMs, 0, maxWindowMs)
	oneOf("ingest.unknownFields", s.Ingest.UnknownFields, Refuse, Ignore, Add)
	if c.Ratio < 1 {
		faults = append(faults, fmt.Sprintf("compaction.ratio is %v, but must be at least 1", c.Ratio))
	}
	oneOf("compaction.codec", string(c.Codec), string(Zstd), string(Snappy))
	oneOf("iceberg.appends", s.Iceberg.Appends, Auto, Strict, Merge)
	oneOf("delta.partitionTimestamps", s.Delta.PartitionTimestamps, Zoned, Plain)
	oneOf("delta.features", s.Delta.Features, Auto, Unmapped, Basic)
	within("compaction.minFiles", c.MinFiles, 2, MaxItems)
	within("compaction.maxFiles", c.MaxFiles, 2, MaxItems)
	notBelow("compaction.maxFiles", c.MaxFiles, "compaction.minFiles", c.MinFiles)
	within("compaction.targetBytes", c.TargetBytes, 1, maxCount)
	span("compaction.maxAgeSeconds", c.MaxAgeSeconds)
	span("compaction.leaseSeconds", c.LeaseSeconds)
	span("compaction.stallSeconds", c.StallSeconds)
	within("compaction.maxAttempts", c.MaxAttempts, 1, maxCount)
	within("throttle.slowFiles", s.Throttle.SlowFiles, 0, maxCount)
	within("throttle.stopFiles", s.Throttle.StopFiles, 0, maxCount)
	notBelow("throttle.slowFiles", s.Throttle.SlowFiles, "compaction.minFiles", c.MinFiles)
	if s.Throttle.StopFiles != 0 {
		notBelow("throttle.stopFiles", s.Throttle.StopFiles, "throttle.slowFiles", s.Throttle.SlowFiles)
	}
	span("retention.removedFileSeconds", s.Retention.RemovedFileSeconds)
	span("retention.commitSeconds", s.Retention.CommitSeconds)
	span("retention.logSeconds", s.Retention.LogSeconds)
	within("stages.foldRemovals", s.Folding.FoldRemovals, 1, maxCount)
	return faults
}

func (c *Compaction) groupFaults() []string {
	if len(c.Groups) > maxGroups {
		return []string{fmt.Sprintf("compaction.groups may have %d groups at most", maxGroups)}
	}
	var faults []string
	seen := map[string]bool{}
	for i, group := range c.Groups {
		at := fmt.Sprintf("compaction.groups[%d]", i)
		if err := ident.CheckName(at+".name", group.Name); err != nil {
			faults = append(faults, err.Error())
		} else if seen[group.Name] {
			faults = append(faults, fmt.Sprintf("%s.name %q is used twice", at, group.Name))
		}
		if group.MaxBytes < 0 {
			faults = append(faults, at+".maxBytes must not be negative")
		}
		seen[group.Name] = true
	}
	if !slices.ContainsFunc(c.Groups, func(g Group) bool { return g.MaxBytes == 0 }) {
		faults = append(faults, "compaction.groups needs a group with maxBytes 0, for jobs of any size")
	}
	return faults
}

func (s *Settings) columnFaults() []string {
	faults := slices.Concat(s.partitionFaults(), s.keyFaults("sortBy", s.SortBy))
	if s.Schema == nil {
		return faults
	}
	return append(faults, s.Schema.Faults("schema")...)
}

func (s *Settings) keyFaults(field string, names []string) []string {
	const maxColumnBytes = 255
	if len(names) > maxKeyColumns {
		return []string{fmt.Sprintf("%s may name %d columns at most", field, maxKeyColumns)}
	}
	var faults []string
	for i, name := range names {
		column, known := s.Schema.Column(name)
		switch {
		case name == "" || ident.CheckText(field, name, maxColumnBytes) != nil:
			faults = append(faults, fmt.Sprintf("%s[%d] must be text of 1 to %d bytes, without NUL", field, i, maxColumnBytes))
		case !known && name != strings.TrimSpace(name):
			faults = append(faults, fmt.Sprintf("%s names %q, with white space around it", field, name))
		case slices.Contains(names[:i], name):
			faults = append(faults, fmt.Sprintf("%s names %q twice", field, name))
		case s.Schema != nil && !known:
			faults = append(faults, fmt.Sprintf("%s names %q, which is not in schema", field, name))
		case column.Type.Nested():
			faults = append(faults, fmt.Sprintf("%s names %q, which has a nested type", field, name))
		}
	}
	return faults
}
