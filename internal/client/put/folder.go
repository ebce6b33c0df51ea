package put

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/storage/objects"
)

// maxListed bounds the listing of a folder in the object store, of which only its log or the first names are needed.
const maxListed = 1_000_000

// folder is one on this machine or in the object store. Paths below it have slashes.
type folder interface {
	fmt.Stringer
	// list gives up to limit names in a subfolder, and none if that is missing.
	list(ctx context.Context, subfolder string, limit int) ([]string, error)
	file(ctx context.Context, path string) (*file, error)
	// below gives the path of an absolute URL that lies in the folder.
	below(at *url.URL) (path string, inside bool)
	// parent also gives the folder's own name, which is empty at the top.
	parent() (parent folder, name string)
}

type localFolder string

func (f localFolder) String() string { return string(f) }

func (f localFolder) list(_ context.Context, subfolder string, limit int) ([]string, error) {
	dir, err := os.Open(filepath.Join(string(f), subfolder))
	if err != nil {
		return nil, nil //nolint:nilerr // what cannot be opened is no log, and a data folder's fault is reported elsewhere
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(limit) // it fails if there are none
	return names, nil
}

func (f localFolder) file(_ context.Context, path string) (*file, error) {
	name := filepath.Join(string(f), path)
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	return localFile(name, path, info), nil
}

func (f localFolder) below(at *url.URL) (string, bool) {
	top, err := filepath.Abs(string(f))
	path, inside := strings.CutPrefix(at.Path, filepath.ToSlash(top)+"/")
	return path, inside && err == nil && at.Scheme == "file"
}

func (f localFolder) parent() (folder, string) {
	path, err := filepath.Abs(string(f))
	if err != nil || filepath.Dir(path) == path {
		return f, ""
	}
	return localFolder(filepath.Dir(path)), filepath.Base(path)
}

func localFile(name, path string, info os.FileInfo) *file {
	return newFile(path, parquet.Input{Name: name, Size: info.Size(), Open: openLocal(name, info)})
}

// origin is where the file lies, however it was named on the command line.
func (f *file) origin() (string, error) {
	if f.foundAt == standardInput || isRemote(f.name()) {
		return f.name(), nil
	}
	absolute, err := filepath.Abs(f.name())
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// openLocal refuses a file that is no longer the one that was found, such as one that is still being written.
func openLocal(name string, found os.FileInfo) func(context.Context) (parquet.Source, error) {
	return func(context.Context) (parquet.Source, error) {
		now, err := os.Stat(name)
		if err == nil && (now.Size() != found.Size() || !now.ModTime().Equal(found.ModTime())) {
			return nil, fmt.Errorf("%s changed while it was being put", name)
		}
		return os.Open(name)
	}
}

type storedFolder struct {
	objectkey.Location
	objects *objects.Store
}

func (f storedFolder) list(ctx context.Context, subfolder string, limit int) (names []string, err error) {
	prefix := f.Join(subfolder + "/")
	for object, err := range f.objects.List(ctx, prefix, "") {
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", prefix, err)
		}
		names = append(names, strings.TrimPrefix(object.Key, prefix.Key))
		if len(names) == limit {
			break
		}
	}
	return names, nil
}

func (f storedFolder) file(ctx context.Context, path string) (*file, error) {
	object, err := f.objects.Stat(ctx, f.Join(path))
	if err != nil {
		return nil, err
	}
	return f.fileOf(path, object), nil
}

func (f storedFolder) fileOf(path string, object objects.Info) *file {
	at := f.Join(path)
	open := func(ctx context.Context) (parquet.Source, error) { return f.objects.Reader(ctx, at), nil }
	found := newFile(path, parquet.Input{Name: at.String(), Size: object.Size, Open: open})
	found.storedAt = object.ModifiedAt
	return found
}

func (f storedFolder) below(at *url.URL) (string, bool) {
	path, inside := strings.CutPrefix(at.Path, "/"+f.Key)
	return path, inside && at.Host == f.Bucket && strings.HasPrefix(at.Scheme, "s3")
}

func (f storedFolder) parent() (folder, string) {
	key := strings.TrimSuffix(f.Key, "/")
	f.Key = key[:strings.LastIndexByte(key, '/')+1]
	return f, key[len(f.Key):]
}

func newFile(path string, input parquet.Input) *file {
	return &file{File: api.File{Path: path, Size: input.Size}, foundAt: path, original: input, content: input}
}

// readPart gives fewer bytes than were asked for if the file ends first.
func readPart(ctx context.Context, in folder, path string, offset, length int64) ([]byte, error) {
	f, err := in.file(ctx, path)
	if err != nil {
		return nil, err
	}
	source, err := f.original.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = source.Close() }()
	data := make([]byte, max(0, min(length, f.Size-offset)))
	_, err = io.ReadFull(io.NewSectionReader(source, offset, int64(len(data))), data)
	return data, err
}
