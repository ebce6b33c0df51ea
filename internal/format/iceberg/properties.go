package iceberg

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
)

const (
	appendsKey     = "weir.appends"
	featuresKey    = "weir.delta.features"
	keyKey         = "weir.key"
	sequenceKey    = "weir.sequence-by"
	gcKey          = "gc.enabled"
	retriesKey     = "commit.retry.num-retries"
	nameMappingKey = "schema.name-mapping.default"

	maxPropertyBytes = 64 << 10
)

var errVersion = fault.Invalidf("Weir's tables have format version 2: ask for that one, or for none")

func propertiesOf(t *table.Table, staged bool) (map[string]string, error) {
	properties := map[string]string{
		// Weir merges manifests and deletes files itself.
		"commit.manifest-merge.enabled": "false", gcKey: "false",
		// Java's appends conflict with each other, and it gives up after four retries unless it is told otherwise.
		retriesKey: "100", "commit.retry.max-wait-ms": "2000",
	}
	// Else Spark itself fails these for any row that was appended meanwhile. Its merges stay serializable, since they may insert.
	if t.Iceberg.Appends != table.Strict {
		properties["write.delete.isolation-level"], properties["write.update.isolation-level"] = "snapshot", "snapshot"
	}
	if staged {
		clear(properties)
	}
	maps.Copy(properties, t.Catalog.Properties)
	mapping, err := json.Marshal(nameMapping(t.Schemas.Physical(t.Schemas.AllFields(t.Schema)), false))
	properties[nameMappingKey] = string(mapping)
	properties[appendsKey], properties[featuresKey] = t.Iceberg.Appends, t.Delta.Features
	if t.Keyed() {
		properties[keyKey] = strings.Join(t.Key, ",")
	}
	if t.SequenceBy != "" {
		properties[sequenceKey] = t.SequenceBy
	}
	return properties, err
}

// setProperty stores one that a client has given, unless Weir could not honour it.
func setProperty(s *table.Settings, key, value string) error {
	switch key {
	case appendsKey:
		s.Iceberg.Appends = strings.ToLower(value)
		return nil
	case featuresKey:
		s.Delta.Features = strings.ToLower(value)
		return nil
	case nameMappingKey:
		return checkNameMapping(s, value)
	case "format-version":
		if value != "2" {
			return errVersion
		}
		return nil
	case "history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep", "history.expire.max-ref-age-ms":
		return fault.Invalidf("%s would have no effect, since snapshots stay as long as their files: "+
			"set retention.removedFileSeconds through Weir's own API", key)
	case "write.metadata.compression-codec":
		if !strings.EqualFold(value, "none") {
			return fault.Invalidf("%s would have no effect, since Weir writes the metadata itself, uncompressed", key)
		}
	case "write.metadata.previous-versions-max", "write.metadata.delete-after-commit.enabled":
		return fault.Invalidf("%s would have no effect, since Weir keeps no log of metadata files, and deletes them after "+
			"retention.removedFileSeconds", key)
	case "write.parquet.compression-codec":
		if !slices.Contains([]string{"zstd", "snappy", "gzip", "uncompressed"}, strings.ToLower(value)) {
			return fault.Invalidf("%s is %.20q, which not all of Delta's readers know: use zstd, snappy or gzip", key, value)
		}
	case "write.wap.enabled":
		if strings.EqualFold(value, "true") {
			return errBranches
		}
	case "write.format.default":
		if !strings.EqualFold(value, "parquet") {
			return fault.Invalidf("write.format.default is %.20q, but Weir takes only parquet", value)
		}
	case keyKey:
		s.Key = strings.Split(value, ",")
		for i, name := range s.Key {
			s.Key[i] = strings.TrimSpace(name)
		}
		return nil
	case sequenceKey:
		s.SequenceBy = value
		return nil
	}
	s.Catalog.Properties[key] = value
	return nil
}

// checkNameMapping passes one that clients make from the schema, or from Weir's own.
func checkNameMapping(s *table.Settings, text string) error {
	var given []mappedField
	if json.Unmarshal([]byte(text), &given) != nil || !covers(s.Schemas.Names(s.Schema), 0, given) {
		return fault.Invalidf("%s may give each field only names that it has had, since Weir finds the columns of files by that", nameMappingKey)
	}
	return nil
}

func covers(had schema.Names, parentID int, given []mappedField) bool {
	return !slices.ContainsFunc(given, func(g mappedField) bool {
		isAlias := func(name string) bool {
			return !had.Of(parentID, name, g.ID) && (name != "item" || !had.Of(parentID, "element", g.ID))
		}
		return slices.ContainsFunc(g.Names, isAlias) || !covers(had, g.ID, g.Fields)
	})
}

// checkWritePaths refuses a new folder from which no commit could add files.
func checkWritePaths(d *table.Definition, known table.Settings) error {
	for _, key := range []string{"write.data.path", "write.metadata.path"} {
		folder := d.Catalog.Properties[key]
		inside := d.Location != "" && strings.HasPrefix(folder+"/", strings.TrimSuffix(d.Location, "/")+"/")
		if folder != known.Catalog.Properties[key] && folder != "" && !inside {
			return fault.Invalidf("%s must lie in the table's location", key)
		}
	}
	return nil
}

// CheckProperties refuses what is too large or odd to be stored.
func CheckProperties(what string, properties map[string]string) error {
	return checkTexts(what, properties, maxPropertyBytes)
}

func checkTexts(what string, texts map[string]string, maxBytes int) error {
	var all strings.Builder
	for key, value := range texts {
		all.WriteString(key + value + "  ")
	}
	return ident.CheckText(what, all.String(), maxBytes)
}

// WithWritePaths returns a table's metadata with the properties that send a client's files and manifests into a folder.
func WithWritePaths(metadata []byte, folder objectkey.Location) ([]byte, error) {
	var m struct {
		Properties map[string]string `json:"properties"`
		Rest       jsontext.Value    `json:",embed"` //nolint:staticcheck // an option of the JSON library in use
	}
	if err := json.Unmarshal(metadata, &m); err != nil {
		return nil, err
	}
	m.Properties["write.data.path"] = folder.Join("data").String()
	m.Properties["write.metadata.path"] = folder.Join("metadata").String()
	return json.Marshal(m)
}

// WithGC returns metadata that lets a client purge the table. Spark would also let it delete files that Weir needs, so it is only
// for one whose keys cannot delete.
func WithGC(t *table.Table, metadata []byte) []byte {
	if t.Catalog.Properties[gcKey] != "" {
		return metadata
	}
	// A string cannot hold this, since its quotes are escaped. Summaries come after the properties.
	return bytes.Replace(metadata, []byte(`"`+gcKey+`":"false"`), []byte(`"`+gcKey+`":"true"`), 1)
}
