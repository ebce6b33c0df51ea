// Package put checks, uploads and commits files for `weir put`, and first turns CSV and JSON into Parquet.
//
// Every file is checked before anything is changed. A Parquet file keeps its relative path, and the name of one that put
// writes says which rows of which input it has. Following those paths through the log, a run adds only what the table
// lacks. The server takes a path only once, so two runs of the same input double no rows either.
package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/client/put/resume"
	"github.com/weir/weir/internal/format/delta"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/schema"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/storage/objects"
)

const (
	s3Scheme           = "s3://"
	defaultConcurrency = 8
	// maxDecoders is lower, since reading a file's rows can take as much memory as a compactor's job.
	maxDecoders = 2
)

// Options says what to put where.
type Options struct {
	Client *api.Conn
	Table  string
	// Stage, if set, takes the files in the table's place. It is opened if it is missing.
	Stage string
	// ID, if set, alone says whether this load has happened.
	ID string
	// Paths are local files and folders, or one s3:// folder. That is adopted in place, unless it is a Delta table.
	Paths []string
	// Stdin is read if Paths is just "-".
	Stdin io.Reader
	// PartitionBy is that of a new table, in place of what the folders say.
	PartitionBy []string
	// Format is csv, json or parquet, or empty to go by the files' names. Delimiter is CSV's.
	Format, Delimiter string
	// Types has items such as "zip=string", for new columns whose types are not to be inferred.
	Types []string
	// Objects is needed for an s3:// folder. Otherwise it is optional, and written only for a file too large for one PUT.
	Objects *objects.Store
	// NoNewColumns refuses files with columns that the table lacks.
	NoNewColumns bool
	// Compact turns compaction on for a table that adopts a folder.
	Compact bool
	// Concurrency is the number of files that are checked or uploaded at a time.
	Concurrency int
	// TempDir holds the copies of files that need rewriting.
	TempDir string
	// Messages, if set, takes notes for the user, and progress bars if it is a terminal.
	Messages io.Writer
}

// Result says what a run did, also when it then failed.
type Result struct {
	Created bool
	// Inferred has the columns of a table that was created from CSV or JSON.
	Inferred   schema.Schema
	NewColumns []string
	// Files, Rows and Bytes count what was committed. Rewritten counts those of Files that had to be converted.
	Files, Rows, Bytes, Rewritten int64
	// Skipped counts the files that an earlier run had put.
	Skipped int64
	// Version is that of the last commit, if there was one.
	Version int64
}

// put is one run.
type put struct {
	Options
	// remote is the s3:// folder, if one was given. adopting is set if its files stay where they are.
	remote   *objectkey.Location
	adopting bool
	// source and its folder are set if the files are those of a Delta table.
	source       *delta.Source
	sourceFolder folder
	// table is the server's if it exists, and else the one that is about to be created.
	table  table.Table
	exists bool
	// isText is set if the files are CSV or JSON.
	isText    bool
	scratch   string
	result    Result
	delimiter rune
	types     map[string]schema.Type
	id        resume.LoadID
	// uncertain names the inputs of which the table may have lost rows, but may also still have them.
	uncertain []string
	// forgotten names those whose last load is older than the log.
	forgotten []string
	// decoders has a slot for each file whose rows may be read at a time.
	decoders chan struct{}
}

// file is a file on its way into the table.
type file struct {
	api.File
	// foundAt is its path below the folder given. Path starts out the same.
	foundAt string
	// original is the file as it was found, and content what the table gets.
	original, content parquet.Input
	// found describes the original, and info the content.
	found, info parquet.Info
	storedAt    time.Time   // of an adopted object
	format      rows.Format // empty for Parquet
	locales     rows.Locales
	needsSplit  bool             // its rows, and not its folders, decide its partitions
	wasSplit    bool             // it was written from another file's rows
	offsets     []api.OffsetMove // to commit with it
	vector      delta.SourceVector
	extracted   bool // original is a copy of a Delta file's live rows
	rewritten   bool
	uploaded    bool
	done        bool // the table has it
}

// name is what the user knows the file by.
func (f *file) name() string { return f.original.Name }

func byPath(a, b *file) int { return strings.Compare(a.Path, b.Path) }

// Run puts the files into the table, which it creates or extends as they require.
func Run(ctx context.Context, options Options) (Result, error) {
	options.Concurrency = cmp.Or(max(0, options.Concurrency), defaultConcurrency)
	p := &put{Options: options, decoders: make(chan struct{}, maxDecoders)}
	err := p.readArguments()
	if err != nil {
		return Result{}, err
	}
	if p.scratch, err = os.MkdirTemp(p.TempDir, "weir-put-"); err != nil {
		return Result{}, fmt.Errorf("making a temporary folder: %w", err)
	}
	defer func() { _ = os.RemoveAll(p.scratch) }()
	err = p.run(ctx)
	if errors.Is(err, errNoRows) {
		p.note("The input has no rows.")
		return p.result, nil
	}
	return p.result, err
}

func (p *put) readArguments() error {
	if err := ident.CheckTableName(p.Table); err != nil {
		return err
	}
	if err := p.readTextOptions(); err != nil {
		return err
	}
	if len(p.Paths) > 1 && slices.Contains(p.Paths, standardInput) {
		return errors.New("standard input is put alone: give no other path with -")
	}
	if !slices.ContainsFunc(p.Paths, isRemote) {
		return nil
	}
	if len(p.Paths) > 1 {
		return errors.New("an s3:// folder is put alone: give no other path with it")
	}
	if p.Objects == nil {
		return errors.New("an s3:// folder needs --s3-endpoint and the other --s3-* flags")
	}
	folder, err := objectkey.ParseLocation(p.Paths[0])
	p.remote = &folder
	return err
}

func isRemote(path string) bool { return strings.HasPrefix(path, s3Scheme) }

func (p *put) run(ctx context.Context) error {
	if err := p.readTable(ctx); err != nil {
		return err
	}
	files, err := p.find(ctx)
	if err != nil {
		return err
	}
	if err := p.extract(ctx, files); err != nil {
		return err
	}
	if err := p.inspect(ctx, files); err != nil {
		return err
	}
	p.markSplit(files)
	if err := p.checkSourceUnchanged(ctx, files); err != nil {
		return err
	}
	if err := p.identify(ctx, files); err != nil {
		return err
	}
	if err := p.putMissing(ctx, files); err != nil {
		return err
	}
	if p.forgotten != nil {
		p.note("The last load of %s is older than the table's log, so its rows are taken to be in the table still. "+
			"To load all rows anew, give --id.", someOf(p.forgotten))
	}
	return p.reportUncertain()
}

func pending(files []*file) []*file {
	return slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.done })
}

func (p *put) note(format string, args ...any) {
	if p.Messages != nil {
		_, _ = fmt.Fprintf(p.Messages, format+"\n", args...)
	}
}

// refusal reports the faults of files, which may be thousands, or returns nil if there are none.
func refusal(faults []error) error {
	const shown = 10
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if len(faults) <= 1 {
		return errors.Join(faults...)
	}
	count := len(faults)
	if count > shown {
		faults = append(faults[:shown], fmt.Errorf("and %d more", count-shown))
	}
	return fmt.Errorf("%d files cannot be put:\n%w", count, errors.Join(faults...))
}
