// Package checkpoint stores a sorted list of files as a manifest and chunks, for tables and for stages.
//
// Objects are written once and never changed. A checkpoint holds no tombstones, and shares with the one before it all
// chunks that no change touched.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sort"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

const (
	// Version 2 has added ETags, traits and vectors.
	formatVersion  = 2
	maxObjectBytes = 256 << 20
	cachedObjects  = 16
)

var errWrongDigest = errors.New("does not have the digest that was recorded")

// Files is a list of files in byte order of path. It ends after an error.
type Files = iter.Seq2[*datafile.Live, error]

// Manifest lists a checkpoint's chunks in order.
type Manifest struct {
	FormatVersion int     `json:"formatVersion"`
	Chunks        []Chunk `json:"chunks"`
}

// Chunk points to some consecutive files.
type Chunk struct {
	table.CheckpointRef
	First string `json:"first"`
	Last  string `json:"last"`
	Files int    `json:"files"`
}

type chunkObject struct {
	FormatVersion int         `json:"formatVersion"`
	Files         []chunkFile `json:"files"`
}

type chunkFile struct {
	Path         string          `json:"path"`
	Size         int64           `json:"size"`
	Rows         int64           `json:"rows"`
	Partition    jsontext.Value  `json:"partition"`
	Stats        jsontext.Value  `json:"stats,omitzero"`
	ETag         string          `json:"etag,omitzero"`
	Traits       datafile.Traits `json:"traits,omitzero"`
	Vector       datafile.Vector `json:"vector,omitzero"`
	AddedVersion int64           `json:"addedVersion"`
}

// Bucket is what the store asks of the server's bucket.
type Bucket interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string, maxBytes int64) ([]byte, error)
	List(ctx context.Context, prefix, after string) iter.Seq2[objects.Info, error]
	Delete(ctx context.Context, keys []string) error
}

// Store reads and writes checkpoints. It keeps the last few objects that it read, for pages that follow each other.
type Store struct {
	bucket    Bucket
	manifests *lru.Cache[string, *Manifest]
	chunks    *lru.Cache[string, []*datafile.Live]
}

// NewStore makes a store.
func NewStore(bucket Bucket) *Store {
	manifests, _ := lru.New[string, *Manifest](cachedObjects) // fails only for a size below 1
	chunks, _ := lru.New[string, []*datafile.Live](cachedObjects)
	return &Store{bucket: bucket, manifests: manifests, chunks: chunks}
}

// Replaced reports whether a read failed because clean-up has deleted the checkpoint, so that a newer one must be read.
func Replaced(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// Manifest reads a checkpoint's manifest.
func (s *Store) Manifest(ctx context.Context, ref table.CheckpointRef) (*Manifest, error) {
	if ref.Key == "" {
		return &Manifest{}, nil
	}
	cached, ok := s.manifests.Get(ref.Key)
	if ok {
		return cached, nil
	}
	var manifest Manifest
	if err := read(ctx, s, ref, &manifest, &manifest.FormatVersion); err != nil {
		return nil, err
	}
	s.manifests.Add(ref.Key, &manifest)
	return &manifest, nil
}

// Files yields a checkpoint's files from a path on. They are shared, so they must not be changed.
func (s *Store) Files(ctx context.Context, ref table.CheckpointRef, from string) Files {
	return func(yield func(*datafile.Live, error) bool) {
		manifest, err := s.Manifest(ctx, ref)
		if err != nil {
			yield(nil, err)
			return
		}
		chunks := manifest.Chunks
		firstChunk := sort.Search(len(chunks), func(i int) bool { return chunks[i].Last >= from })
		for _, chunk := range chunks[firstChunk:] {
			files, err := s.chunk(ctx, chunk)
			if err != nil {
				yield(nil, err)
				return
			}
			firstFile := sort.Search(len(files), func(i int) bool { return files[i].Path >= from })
			for _, file := range files[firstFile:] {
				if !yield(file, nil) {
					return
				}
			}
		}
	}
}

func (s *Store) chunk(ctx context.Context, chunk Chunk) ([]*datafile.Live, error) {
	cached, ok := s.chunks.Get(chunk.Key)
	if ok {
		return cached, nil
	}
	var object chunkObject
	if err := read(ctx, s, chunk.CheckpointRef, &object, &object.FormatVersion); err != nil {
		return nil, err
	}
	files := make([]*datafile.Live, len(object.Files))
	for i, f := range object.Files {
		files[i] = &datafile.Live{
			File:         datafile.File{Path: f.Path, Size: f.Size, Rows: f.Rows, Partition: datafile.PartitionKey(f.Partition), Stats: f.Stats, ETag: f.ETag, Traits: f.Traits, Vector: f.Vector},
			AddedVersion: f.AddedVersion,
		}
	}
	s.chunks.Add(chunk.Key, files)
	return files, nil
}

// read fetches an object, checks its digest and decodes it. version must point to the FormatVersion field of into.
func read[T any](ctx context.Context, s *Store, ref table.CheckpointRef, into *T, version *int) error {
	data, err := s.bucket.Get(ctx, ref.Key, maxObjectBytes)
	if err != nil {
		return fmt.Errorf("reading a snapshot: %w", err)
	}
	if ident.Digest(data) != ref.Digest {
		return fmt.Errorf("the snapshot object %s %w", ref.Key, errWrongDigest)
	}
	err = json.Unmarshal(data, into)
	if *version > formatVersion {
		return fmt.Errorf("the snapshot object %s is %w", ref.Key, fault.ErrNewerFormat)
	}
	return err
}
