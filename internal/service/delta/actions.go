package delta

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/core/table"
)

const (
	// privateFeature is known to no other writer, so each must refuse the table. Readers pass over it.
	privateFeature = "weirManaged"
	ntzFeature     = "timestampNtz"
)

// action is one line of a Delta version.
type action struct {
	CommitInfo *commitInfo `json:"commitInfo,omitzero"`
	Protocol   *protocol   `json:"protocol,omitzero"`
	MetaData   *metaData   `json:"metaData,omitzero"`
	Add        *add        `json:"add,omitzero"`
	Remove     *remove     `json:"remove,omitzero"`
}

type commitInfo struct {
	Timestamp  int64    `json:"timestamp"`
	Operation  string   `json:"operation"`
	Parameters struct{} `json:"operationParameters"`
	EngineInfo string   `json:"engineInfo"`
	// WeirVersion is the log version that the table shows once the whole tick is written.
	WeirVersion int64 `json:"weirVersion"`
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures"`
}

type metaData struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Format struct {
		Provider string   `json:"provider"`
		Options  struct{} `json:"options"`
	} `json:"format"`
	SchemaString     string   `json:"schemaString"`
	PartitionColumns []string `json:"partitionColumns"`
	CreatedTime      int64    `json:"createdTime"`
	Configuration    struct{} `json:"configuration"`
}

type add struct {
	Path             string          `json:"path"`
	PartitionValues  table.Partition `json:"partitionValues"`
	Size             int64           `json:"size"`
	ModificationTime int64           `json:"modificationTime"`
	DataChange       bool            `json:"dataChange"`
	Stats            string          `json:"stats"`
}

type remove struct {
	Path              string `json:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp"`
	DataChange        bool   `json:"dataChange"`
}

// format spells the actions of one tick. It uses only what is recorded or can never change.
type format struct {
	table     *table.Table
	tick      tick
	schema    table.Schema
	createdAt int64
	stats     statsFilter
}

func newFormat(t *table.Table, s *state, of tick) *format {
	schema := t.Schema[:of.Columns]
	return &format{
		table: t, tick: of, schema: schema, createdAt: s.CreatedAt.UnixMilli(),
		stats: newStatsFilter(schema, t.PartitionBy, s.columnsAfter(of.Columns)),
	}
}

func (f *format) protocol() *protocol {
	if usesNTZ(&table.Type{Fields: f.schema}) {
		return &protocol{3, 7, []string{ntzFeature}, []string{ntzFeature, privateFeature}}
	}
	return &protocol{1, 7, nil, []string{privateFeature}}
}

func usesNTZ(t *table.Type) bool {
	return t != nil && (t.Name == "timestamp_ntz" || usesNTZ(t.Element) || usesNTZ(t.Key) || usesNTZ(t.Value) ||
		slices.ContainsFunc(t.Fields, func(c table.Column) bool { return usesNTZ(&c.Type) }))
}

func (f *format) metaData() (*metaData, error) {
	schema, err := json.Marshal(table.Type{Name: table.Struct, Fields: f.schema})
	m := &metaData{
		ID: uuid.NewSHA1(uuid.NameSpaceURL, []byte("weir:"+f.table.ID)).String(), Name: f.table.Name,
		SchemaString: string(schema), PartitionColumns: f.table.PartitionBy, CreatedTime: f.createdAt,
	}
	m.Format.Provider = "parquet"
	return m, err
}

// add describes a file that came with the given log version, or with another of the same tick.
func (f *format) add(file *table.File, version int64, dataChange bool) *add {
	return &add{
		Path: escapePath(file.Path), PartitionValues: file.Partition, Size: file.Size,
		ModificationTime: f.tick.At.UnixMilli(), DataChange: dataChange, Stats: f.stats.apply(file, version),
	}
}

func (f *format) writeSchema(w io.Writer, first bool) error {
	operation := "ADD COLUMNS"
	if first {
		operation = "CREATE TABLE"
	}
	meta, err := f.metaData()
	if err != nil {
		return err
	}
	out := f.begin(w, operation)
	out.write(action{Protocol: f.protocol()})
	out.write(action{MetaData: meta})
	return out.end()
}

func (f *format) writePhase(w io.Writer, p *phase) error {
	operation := "OPTIMIZE"
	if p.dataChange {
		operation = "WRITE"
	}
	out := f.begin(w, operation)
	for _, path := range p.removed {
		out.write(action{Remove: &remove{escapePath(path), f.tick.At.UnixMilli(), p.dataChange}})
	}
	for _, file := range p.added {
		if file != nil {
			out.write(action{Add: f.add(file, f.tick.Through, p.dataChange)})
		}
	}
	return out.end()
}

// lines writes a version's actions, and keeps the first error for the end.
type lines struct {
	buffer  *bufio.Writer
	encoder *jsontext.Encoder
	err     error
}

func (f *format) begin(w io.Writer, operation string) *lines {
	out := &lines{buffer: bufio.NewWriterSize(w, 32<<10)}
	out.encoder = jsontext.NewEncoder(out.buffer, json.Deterministic(true))
	out.write(action{CommitInfo: &commitInfo{
		Timestamp: f.tick.At.UnixMilli(), Operation: operation, EngineInfo: "Weir", WeirVersion: f.tick.Through,
	}})
	return out
}

func (l *lines) write(a action) {
	if l.err == nil {
		l.err = json.MarshalEncode(l.encoder, &a)
	}
}

func (l *lines) end() error {
	if l.err != nil {
		return l.err
	}
	return l.buffer.Flush()
}

// escapePath makes a relative URI. Unlike net/url it also escapes "+", which some readers take for a space, and ":",
// which would make the first segment a scheme.
func escapePath(path string) string {
	const hex = "0123456789ABCDEF"
	var uri strings.Builder
	uri.Grow(len(path))
	for _, c := range []byte(path) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("/=-_.~", c) >= 0 {
			uri.WriteByte(c)
		} else {
			uri.Write([]byte{'%', hex[c>>4], hex[c&15]})
		}
	}
	return uri.String()
}
