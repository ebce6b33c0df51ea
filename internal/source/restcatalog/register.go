package restcatalog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/support/auth"
)

// This file makes a table of one that another catalog has written, where it lies.

const (
	// contentsTimeout is longer than readTimeout, since all manifests of a table are read.
	contentsTimeout   = 2 * time.Minute
	concurrentFooters = 16
)

// Registration is a request to take over a table.
type Registration struct {
	Name        string `json:"name"`
	MetadataURL string `json:"metadata-location"`
	Overwrite   bool   `json:"overwrite"`
}

// Register creates a table whose first commit has the current snapshot of another. It changes none of the source's objects.
func (s *Service) Register(ctx context.Context, access auth.Access, name string, request Registration) (Loaded, error) {
	// The token is checked first, since the server's keys read whatever the request names.
	if err := cmp.Or(access.CheckLocation(), s.checkNew(ctx, access, name)); err != nil {
		return Loaded{}, err
	}
	err := s.checkNameFree(ctx, name)
	if request.Overwrite && fault.Is(err, fault.TableExists) {
		return Loaded{}, fault.Invalidf("Weir cannot register a table over the one named %q: drop that first", name)
	}
	if err != nil {
		return Loaded{}, err
	}
	source, err := s.readSource(ctx, request.MetadataURL)
	if err != nil {
		return Loaded{}, err
	}
	t, created, err := s.takeOver(ctx, access, name, source)
	switch {
	case err != nil:
		return Loaded{}, err
	case !created:
		return Loaded{}, exists(name)
	}
	return s.show(ctx, t, t.Version)
}

// readSource also refuses a table whose location Weir cannot use.
func (s *Service) readSource(ctx context.Context, metadataURL string) (*iceberg.Source, error) {
	at, err := objectkey.ParseLocation(iceberg.PlainURL(metadataURL))
	if err != nil {
		return nil, fault.Invalidf("metadata-location %.200q must be the s3:// URL of a metadata file", metadataURL)
	}
	if err := objectkey.CheckLocation(at, s.Bucket); err != nil {
		return nil, err
	}
	at.Key = strings.TrimSuffix(at.Key, "/")
	data, err := s.Objects.Get(ctx, at, iceberg.MaxMetadataBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Invalidf("the metadata file %q does not exist", at)
	case fault.Is(err, fault.Unavailable):
		return nil, err
	case err != nil:
		return nil, fault.Invalidf("the metadata file cannot be read: %v", err)
	}
	source, err := iceberg.ReadSource(data)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(at.String(), source.Location.Join(iceberg.Folder).String()):
		return nil, fault.Invalidf("%q is Weir's own metadata: weir undelete brings a dropped table back, and weir put copies a released one", at)
	}
	return source, s.Tables.CheckFree(ctx, source.Location)
}

func (s *Service) takeOver(ctx context.Context, access auth.Access, name string, source *iceberg.Source) (t *table.Table, created bool, err error) {
	patch := source.Definition(nil)
	if t, err = draftAt(name, source.Location, patch); err != nil {
		return nil, false, err
	}
	var contents iceberg.Contents
	err = s.withManifests(ctx, t, contentsTimeout, func(codec *iceberg.Codec, get iceberg.Getter) (err error) {
		contents, err = codec.ReadContents(source, get)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if len(contents.Add) == 0 {
		return s.Tables.Create(ctx, name, patch)
	}
	earlier, err := s.earlierSchemas(ctx, t, source.Schemas, contents.Add)
	if err != nil {
		return nil, false, err
	}
	patch = source.Definition(earlier)
	if t, err = draftAt(name, source.Location, patch); err != nil {
		return nil, false, err
	}
	commit, err := s.Commits.Check(ctx, t, txlog.Draft{ID: "register-" + ident.FreshID(), Author: access.Author(name), Change: contents.Change})
	if err == nil {
		err = source.CheckFiles(t, commit.Add)
	}
	if err == nil && len(commit.DeleteFiles) > 0 {
		commit, err = s.Deletes.ResolveFirst(ctx, t, commit, contents.Origins)
	}
	if err != nil {
		return nil, false, err
	}
	return s.Tables.CreateWith(ctx, t, patch, commit)
}

func draftAt(name string, at objectkey.Location, patch table.Patch) (*table.Table, error) {
	definition, err := table.Define(patch)
	return table.New(ident.ShortName(name), at, definition.Settings), err
}

// earlierSchemas picks those that some file needs, of all that a table has had before the last. Each could cost Delta a reader feature.
func (s *Service) earlierSchemas(ctx context.Context, t *table.Table, all []schema.Schema, files []datafile.File) (earlier []schema.Schema, err error) {
	if len(all) == 1 {
		return nil, nil
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentFooters)
	fitting := make([]int, len(files))
	for i, file := range files {
		reads.Go(func() (err error) {
			fitting[i], err = filecheck.LastFitting(ctx, s.Objects, t, file, all)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for at, columns := range all[:len(all)-1] {
		if slices.Contains(fitting, at) {
			earlier = append(earlier, columns)
		}
	}
	return earlier, nil
}
