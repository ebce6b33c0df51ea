package put

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/format/parquet"
)

// find lists the data files that the arguments name, in order of their paths in the table.
func (p *put) find(ctx context.Context) (files []*file, err error) {
	if p.adopted != nil {
		files, err = p.findAdopted(ctx)
	} else {
		files, err = p.findLocal(ctx)
	}
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there are no data files in %s", strings.Join(p.Paths, ", "))
	}
	slices.SortStableFunc(files, func(a, b *file) int { return strings.Compare(a.Path, b.Path) })
	for i := 1; i < len(files); i++ {
		a, b := files[i-1], files[i]
		if a.Path == b.Path {
			return nil, fmt.Errorf("%s and %s would both have the path %q: put a folder that holds both", a.name, b.name, a.Path)
		}
	}
	return files, nil
}

// findLocal lists the data files under the local paths. It follows symbolic links.
func (p *put) findLocal(ctx context.Context) ([]*file, error) {
	var files []*file
	var walk func(name, at string) error
	walk = func(name, at string) error {
		info, err := os.Stat(name)
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case info.Mode().IsRegular():
			files = append(files, &file{File: api.File{Path: at, Size: info.Size()}, name: name, open: openLocal(name, info)})
			return nil
		case !info.IsDir():
			return fmt.Errorf("%s is neither a file nor a folder", name)
		}
		entries, err := os.ReadDir(name)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Name() == "_delta_log" {
				p.note("%s is a Delta table. Its log is ignored, so files that the log has removed are put too.", name)
			}
			if isMarker(entry.Name()) {
				continue
			}
			if err := walk(filepath.Join(name, entry.Name()), path.Join(at, entry.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	for _, name := range p.Paths {
		at, err := p.startingPath(name)
		if err == nil {
			err = walk(name, at)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// startingPath is the path in the table of a file or folder given as an argument. It keeps the partition folders that
// the argument ends in, so that data/day=1/a.parquet has one path whether it is put alone or with all of data.
func (p *put) startingPath(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", err
	}
	folder, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	var at string
	if !info.IsDir() {
		at = filepath.Base(folder)
		folder = filepath.Dir(folder)
	}
	for ; ; folder = filepath.Dir(folder) {
		columns, _ := table.PartitionInPath(filepath.Base(folder) + "/")
		if len(columns) == 0 || p.exists && !slices.Contains(p.table.PartitionBy, columns[0]) {
			return at, nil
		}
		at = path.Join(filepath.Base(folder), at)
	}
}

// findAdopted lists the data files in a folder of the object store, less those that the table's jobs wrote.
func (p *put) findAdopted(ctx context.Context) ([]*file, error) {
	if p.adopted.Bucket != p.table.Location.Bucket || !strings.HasPrefix(p.adopted.Key, p.table.Location.Key) {
		return nil, fmt.Errorf("the table %q lies in %s, so it cannot adopt %s: name a new table", p.Table, p.table.Location, p.adopted)
	}
	var files []*file
	for object, err := range p.Objects.List(ctx, *p.adopted, "") {
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", p.adopted, err)
		}
		at := strings.TrimPrefix(object.Key, p.table.Location.Key)
		isFolder := at == "" || strings.HasSuffix(at, "/")
		if isFolder || slices.ContainsFunc(strings.Split(at, "/"), isMarker) || p.isOutput(at) {
			continue
		}
		location := p.table.Location.Join(at)
		files = append(files, &file{
			File: api.File{Path: at, Size: object.Size}, name: location.String(), storedAt: object.ModifiedAt,
			open: func(ctx context.Context) (parquet.Source, error) { return p.Objects.Reader(ctx, location), nil },
		})
	}
	return files, nil
}

// isOutput recognises a path under the output prefix of one of the table's jobs.
func (p *put) isOutput(at string) bool {
	return p.exists && strings.Contains("/"+at, "/c-"+p.table.ID+"-")
}

// isMarker recognises what writers leave beside their data, such as _SUCCESS, _delta_log and checksums.
func isMarker(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasSuffix(name, ".crc") || strings.HasSuffix(name, "_$folder$")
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
