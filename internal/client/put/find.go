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

	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/objectkey"
)

// find lists the data files that the arguments name, in order of their paths in the table.
func (p *put) find(ctx context.Context) ([]*file, error) {
	files, err := p.findUnsorted(ctx)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there are no data files in %s", strings.Join(p.Paths, ", "))
	}
	slices.SortStableFunc(files, byPath)
	for _, f := range files {
		f.foundAt = f.Path
	}
	for i := 1; i < len(files); i++ {
		a, b := files[i-1], files[i]
		if a.Path == b.Path {
			return nil, fmt.Errorf("%s and %s would both have the path %q: put a folder that holds both", a.name(), b.name(), a.Path)
		}
	}
	return files, nil
}

func (p *put) findUnsorted(ctx context.Context) ([]*file, error) {
	if p.Paths[0] == standardInput {
		return p.findStandardInput()
	}
	var first folder = localFolder(p.Paths[0])
	if p.remote != nil {
		first = storedFolder{*p.remote, p.Objects}
	}
	if p.remote != nil && p.exists && p.inLocation(*p.remote) {
		return p.findAdopted(ctx) // the Delta log there is the table's own
	}
	format, err := formatOf(ctx, first)
	switch {
	case err != nil:
		return nil, err
	case format == deltaFormat && len(p.Paths) == 1:
		return p.findDelta(ctx, first)
	case p.remote == nil:
		return p.findLocal(ctx)
	case p.exists:
		return nil, fmt.Errorf("the table %q lies in %s, so it cannot adopt %s: name a new table", p.Table, p.table.Location, p.remote)
	}
	if err := checkOutsideLogs(ctx, first); err != nil {
		return nil, err
	}
	p.table.Location = *p.remote
	return p.findAdopted(ctx)
}

func (p *put) inLocation(at objectkey.Location) bool {
	return at.Bucket == p.table.Location.Bucket && strings.HasPrefix(at.Key, p.table.Location.Key)
}

// findLocal lists the data files under the local paths.
func (p *put) findLocal(ctx context.Context) (files []*file, err error) {
	checked := map[string]bool{}
	for _, name := range p.Paths {
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		dir, below := name, ""
		if !info.IsDir() {
			dir, below = filepath.Dir(name), filepath.Base(name)
		}
		if !checked[dir] {
			checked[dir] = true
			if err := checkOutsideLogs(ctx, localFolder(dir)); err != nil {
				return nil, err
			}
		}
		found, err := walk(ctx, dir, below)
		if err != nil {
			return nil, err
		}
		partition := p.partitionFolders(localFolder(dir))
		for _, f := range found {
			f.Path = path.Join(partition, f.Path)
		}
		files = append(files, found...)
	}
	return files, nil
}

// walk lists the data files at a path below a folder. It follows symbolic links.
func walk(ctx context.Context, top, below string) (files []*file, err error) {
	name := filepath.Join(top, below)
	info, err := os.Stat(name)
	switch {
	case err != nil || ctx.Err() != nil:
		return nil, errors.Join(err, ctx.Err())
	case info.Mode().IsRegular():
		return []*file{localFile(name, below, info)}, checkPath(top, below)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a folder", name)
	}
	format, _ := formatOf(ctx, localFolder(name)) // a local folder gives no error
	if format != "" {
		return nil, hasLog(name, format)
	}
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		var found []*file
		if isMarker(entry.Name()) {
			err = checkPath(top, path.Join(below, entry.Name()))
		} else {
			found, err = walk(ctx, top, path.Join(below, entry.Name()))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// partitionFolders gives the col=value folders that a local folder's name ends in, so that data/day=1/a.parquet has one path
// whether it is put alone or with all of data.
func (p *put) partitionFolders(f folder) (at string) {
	for {
		parent, name := f.parent()
		columns, _ := datafile.PartitionInPath(name + "/")
		if len(columns) == 0 || p.exists && !slices.Contains(p.table.PartitionNames(), columns[0]) {
			return at
		}
		at = path.Join(name, at)
		f = parent
	}
}

// findAdopted lists the data files in a folder of the table's location, less those that the table's jobs wrote.
func (p *put) findAdopted(ctx context.Context) (files []*file, err error) {
	p.adopting = true
	top := storedFolder{p.table.Location, p.Objects}
	for object, err := range p.Objects.List(ctx, *p.remote, "") {
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", p.remote, err)
		}
		at := strings.TrimPrefix(object.Key, top.Key)
		if p.exists && strings.HasPrefix(at, delta.Folder) {
			continue
		}
		if err := checkPath(top.String(), at); err != nil {
			return nil, err
		}
		isFolder := at == "" || strings.HasSuffix(at, "/")
		if !isFolder && !slices.ContainsFunc(strings.Split(at, "/"), isMarker) && !p.isOutput(at) {
			files = append(files, top.fileOf(at, object))
		}
	}
	return files, nil
}

// isOutput recognises a file that Weir has written, for one of the table's jobs or for rows.
func (p *put) isOutput(at string) bool {
	return p.exists && (strings.Contains("/"+at, "/"+p.table.OutputMark()+"-") || strings.Contains(at, objectkey.RowFilePrefix(p.table.ID)))
}

// isMarker recognises what writers leave beside their data, such as _SUCCESS and checksums.
func isMarker(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasSuffix(name, ".crc") || strings.HasSuffix(name, "_$folder$")
}
