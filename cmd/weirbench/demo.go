package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/cmd/weirbench/internal/load"
	"github.com/weir/weir/cmd/weirbench/internal/report"
	"github.com/weir/weir/cmd/weirbench/internal/rig"
	parquetsample "github.com/weir/weir/internal/format/parquet/sample"
	"github.com/weir/weir/internal/model/objectkey"
)

const (
	demoWriters  = 32
	demoDays     = 3
	demoFileRows = 500
	demoBarWidth = 40
)

// show is one run of the demo.
type show struct {
	*bench
	server    *rig.Server
	files     int
	start     time.Time
	committed atomic.Int64
}

func (b *bench) demo(ctx context.Context) error {
	return b.rig.WithServer(ctx, func(server *rig.Server) error {
		s := &show{bench: b, server: server, files: demoWriters * pick(b, 30, 3), start: time.Now()}
		if err := server.CreateTables(ctx, sampleTable(`"verifyFiles": true`), events); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{s.write, s.compact, s.check} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		fmt.Fprintln(b.out, "\nTo try your own files, start a server with `make run`, then `bin/weir put TABLE FOLDER`.")
		return nil
	})
}

func (s *show) write(ctx context.Context) error {
	fmt.Fprintf(s.out, "\n1. %d writers upload %s small Parquet files, and commit each by itself to one table.\n\n", demoWriters, report.Count(s.files))
	group, ctx := errgroup.WithContext(ctx)
	for writer := range demoWriters {
		group.Go(func() error {
			for n := writer; n < s.files; n += demoWriters {
				if err := s.writeFile(ctx, writer, n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var last api.Table
	group.Go(func() (err error) {
		last, err = s.watch(ctx, func(t api.Table) bool { return t.Files == int64(s.files) })
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\n   %s commits landed in %s versions, with no conflict and no retry.\n", report.Count(s.committed.Load()), report.Count(last.Version))
	return nil
}

// writeFile does what any writer does: ask for an upload URL, PUT the file there, and commit it.
func (s *show) writeFile(ctx context.Context, writer, n int) error {
	var data bytes.Buffer
	if err := parquetsample.Write(&data, int64(n*demoFileRows), demoFileRows); err != nil {
		return err
	}
	id := fmt.Sprintf("writer%d-%d", writer, n)
	file := api.File{Path: fmt.Sprintf("day=%s/%s.parquet", load.Day(n%demoDays), id), Size: int64(data.Len()), Rows: demoFileRows}
	list, err := api.Value(s.server.API.CreateUploadsWithResponse(ctx, events, api.UploadRequest{Paths: []string{file.Path}}))
	if err != nil {
		return err
	}
	put, err := http.NewRequestWithContext(ctx, http.MethodPut, list.Uploads[0].URL, &data)
	if err != nil {
		return err
	}
	for name, value := range list.Uploads[0].Headers {
		put.Header.Set(name, value)
	}
	if _, err := rig.Send(put); err != nil {
		return err
	}
	if _, err := s.server.API.CommitAndWait(ctx, events, api.Commit{ID: id, Add: []api.File{file}}); err != nil {
		return err
	}
	s.committed.Add(1)
	return nil
}

func (s *show) compact(ctx context.Context) error {
	fmt.Fprint(s.out, "\n2. A compactor starts. It leases jobs and merges the small files.\n\n")
	if _, err := s.server.Compactor(ctx); err != nil {
		return err
	}
	_, err := s.watch(ctx, func(t api.Table) bool { return t.Backlog == 0 })
	return err
}

// watch draws the table's file count whenever it has changed, until done.
func (s *show) watch(ctx context.Context, done func(api.Table) bool) (status api.Table, err error) {
	var shown int64
	err = rig.Await(ctx, "the table's file count", 400*time.Millisecond, func() (bool, error) {
		if status, err = s.server.Table(ctx, events); err != nil {
			return false, err
		}
		if status.Files != shown {
			shown = status.Files
			bar := strings.Repeat("█", 1+int(shown)*(demoBarWidth-1)/s.files)
			fmt.Fprintf(s.out, "   %5.1f s  %-*s %5d files %9s rows\n", time.Since(s.start).Seconds(), demoBarWidth, bar, shown, report.Count(status.Rows))
		}
		return done(status), nil
	})
	return status, err
}

// check reads the live files back. Ids count up from 0, so their sum shows a lost or doubled row.
func (s *show) check(ctx context.Context) error {
	fmt.Fprint(s.out, "\n3. The live files are read back from the object store.\n\n")
	status, err := s.server.Table(ctx, events)
	if err != nil {
		return err
	}
	location, err := objectkey.ParseLocation(status.Location)
	if err != nil {
		return err
	}
	var files, rows, sum int64
	for file, err := range s.server.API.Files(ctx, events, nil) {
		if err != nil {
			return err
		}
		data, err := s.rig.Objects.Get(ctx, location.Join(file.Path), file.Size)
		if err != nil {
			return err
		}
		fileRows, fileSum, err := parquetsample.Sum(data, "id")
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		files++
		rows += fileRows
		sum += fileSum
	}
	want := int64(s.files * demoFileRows)
	wantSum := want * (want - 1) / 2
	if rows != want || sum != wantSum {
		return fmt.Errorf("read %d rows whose ids add up to %d, but wrote %d that add up to %d", rows, sum, want, wantSum)
	}
	fmt.Fprintf(s.out, "   %s files became %d. They hold all %s rows, and the sum of the ids is right.\n", report.Count(s.files), files, report.Count(rows))
	return nil
}
