package delta

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/schema"
)

// This file reads the log of a Delta table that another program has written.

var (
	logName          = regexp.MustCompile(`^(\d{20})\.(json|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet|checkpoint\.[0-9a-f-]{36}\.(?:json|parquet))$`)
	readableFeatures = []string{"deletionVectors", "columnMapping", ntzFeature, "vacuumProtocolCheck", "typeWidening", "typeWidening-preview"}
)

// Source is the newest version of a Delta table.
type Source struct {
	Schema      schema.Schema
	PartitionBy []string
	// Stored is Schema with the names and ids that its fields have in the files. They differ only if it is Mapped.
	Stored schema.Schema
	// Mapped is set for column mapping, and ByID if that goes by field ids.
	Mapped, ByID bool
	// Files are the live ones, in order of path. Removed are those that the log still remembers as gone. A file that gets another
	// deletion vector counts as removed with the one that it had.
	Files, Removed []SourceFile
}

// SourceFile is a file of a Source. Its partition has the columns' own names.
type SourceFile struct {
	Path      string
	Partition datafile.PartitionKey
	Vector    SourceVector
}

// sourceAction has the parts of an action that say which rows a table has.
type sourceAction struct {
	Protocol *protocol       `json:"protocol"`
	MetaData *sourceMetaData `json:"metaData"`
	Add      *sourceFile     `json:"add"`
	Remove   *sourceFile     `json:"remove"`
}

type sourceMetaData struct {
	SchemaString     string   `json:"schemaString"`
	PartitionColumns []string `json:"partitionColumns"`
	Configuration    textMaps `json:"configuration"`
}

type sourceFile struct {
	Path            string       `json:"path"`
	PartitionValues textMaps     `json:"partitionValues"`
	Vector          SourceVector `json:"deletionVector"`
}

// fileKey tells the files of a log apart.
type fileKey struct{ uri, vectorID string }

func (f *sourceFile) key() fileKey { return fileKey{f.Path, f.Vector.ID()} }

// textMaps is a map as a version encodes it, or as the list of entries that a checkpoint's row gives.
type textMaps map[string]*string

func (m *textMaps) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*map[string]*string)(m))
	}
	var entries []struct {
		Key   string  `json:"key"`
		Value *string `json:"value"`
	}
	err := json.UnmarshalDecode(dec, &entries)
	*m = textMaps{}
	for _, entry := range entries {
		(*m)[entry.Key] = entry.Value
	}
	return err
}

// replay is the state of a table while its log is read.
type replay struct {
	protocol *protocol
	metaData *sourceMetaData
	live     map[string]*sourceFile
	removed  map[fileKey]*sourceFile
}

// ReadSource replays a log, given the names in its folder. It refuses a table that needs a feature which Weir lacks.
func ReadSource(ctx context.Context, names []string, read func(name string) ([]byte, error)) (*Source, error) {
	needed, err := neededNames(names)
	if err != nil {
		return nil, err
	}
	r := &replay{live: map[string]*sourceFile{}, removed: map[fileKey]*sourceFile{}}
	for _, name := range needed {
		data, err := read(name)
		if err == nil && strings.HasSuffix(name, ".parquet") {
			err = eachCheckpointBatch(ctx, data, r.apply)
		} else if err == nil {
			err = r.apply(data)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", Folder+name, err)
		}
	}
	if err := r.checkFeatures(); err != nil {
		return nil, err
	}
	return r.source()
}

// neededNames lists the parts of the newest whole checkpoint, and the versions after it.
func neededNames(names []string) (needed []string, err error) {
	newest, start := int64(-1), int64(-1)
	parts := map[string][]string{}
	versions := map[int64]bool{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		match := logName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		version, _ := strconv.ParseInt(match[1], 10, 64)
		newest = max(newest, version)
		if match[2] == "json" {
			versions[version] = true
			continue
		}
		key := cmp.Or(match[3], name) + match[1]
		parts[key] = append(parts[key], name)
		count, _ := strconv.Atoi(match[3])
		if len(parts[key]) == max(count, 1) {
			start, needed = version, parts[key]
		}
	}
	for version := start + 1; version <= max(newest, 0); version++ {
		if !versions[version] {
			return nil, fmt.Errorf("its log lacks version %d", version)
		}
		needed = append(needed, VersionName(version))
	}
	return needed, nil
}

// apply takes the actions of one version, whose order means nothing. A path that it both removes and adds stays.
func (r *replay) apply(lines []byte) error {
	var added []*sourceFile
	for dec := jsontext.NewDecoder(bytes.NewReader(lines)); ; {
		var a sourceAction
		err := json.UnmarshalDecode(dec, &a)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		r.protocol = cmp.Or(a.Protocol, r.protocol)
		r.metaData = cmp.Or(a.MetaData, r.metaData)
		if a.Add != nil {
			added = append(added, a.Add)
		}
		if a.Remove != nil {
			r.remove(a.Remove)
		}
	}
	for _, file := range added {
		r.live[file.Path] = file
		delete(r.removed, file.key())
	}
	return nil
}

// remove leaves a path live if it has another vector, since a checkpoint lists the tombstones of its earlier ones.
func (r *replay) remove(tombstone *sourceFile) {
	live := r.live[tombstone.Path]
	if live != nil && live.key() == tombstone.key() {
		tombstone = live
		delete(r.live, live.Path)
	}
	r.removed[tombstone.key()] = tombstone
}

func (r *replay) checkFeatures() error {
	if r.protocol == nil || r.metaData == nil {
		return errors.New("its log has no protocol or no schema")
	}
	for _, feature := range r.protocol.ReaderFeatures {
		if !slices.Contains(readableFeatures, feature) {
			return fmt.Errorf("it needs the reader feature %.80q, which Weir does not have", feature)
		}
	}
	return nil
}

func (r *replay) source() (*Source, error) {
	var columns schema.Type
	if err := json.Unmarshal([]byte(r.metaData.SchemaString), &columns); err != nil {
		return nil, fmt.Errorf("reading its schema: %w", err)
	}
	faults := columns.Fields.Faults("schema", schema.Void)
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	for _, name := range r.metaData.PartitionColumns {
		if !columns.Fields.Has(name) {
			return nil, fmt.Errorf("its partition column %.80q is not in its schema", name)
		}
	}
	s := &Source{Schema: columns.Fields, Stored: columns.Fields, PartitionBy: r.metaData.PartitionColumns}
	if err := s.readMapping(r.metaData); err != nil {
		return nil, err
	}
	for _, uri := range slices.Sorted(maps.Keys(r.live)) {
		path, err := url.PathUnescape(uri)
		first, _, _ := strings.Cut(uri, "/")
		if err != nil || strings.HasSuffix(first, ":") || !staysInside(path) {
			return nil, fmt.Errorf("its file %.200q does not lie in its folder, as with a shallow clone", uri)
		}
		s.Files = append(s.Files, SourceFile{path, s.partitionOf(r.live[uri]), r.live[uri].Vector})
	}
	for key, gone := range r.removed {
		path, err := url.PathUnescape(key.uri)
		if err == nil {
			s.Removed = append(s.Removed, SourceFile{path, s.partitionOf(cmp.Or(r.live[key.uri], gone)), gone.Vector})
		}
	}
	return s, nil
}

func staysInside(path string) bool {
	segments := strings.Split(path, "/")
	return segments[0] != "" && !slices.Contains(segments, "..")
}

func (s *Source) partitionOf(file *sourceFile) datafile.PartitionKey {
	partition := datafile.Partition{}
	for i, column := range s.Schema {
		if !slices.Contains(s.PartitionBy, column.Name) {
			continue
		}
		value := file.PartitionValues[s.Stored[i].Name]
		if value != nil && *value == "" {
			value = nil
		}
		partition[column.Name] = value
	}
	return partition.Key()
}
