// Package restcatalog does what Iceberg's REST catalog is asked, with Weir's own tables and commits.
package restcatalog

import (
	"cmp"
	"context"
	"iter"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/batching"
	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/datafile"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/internal/model/page"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/tablestate"
	"github.com/weir/weir/internal/service/deletes"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/service/keys"
	"github.com/weir/weir/internal/service/publish/icebergmeta"
	"github.com/weir/weir/internal/service/read"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/support/auth"
)

const (
	// showTimeout bounds the wait for a table's metadata. The work goes on, so a later request finds it done.
	showTimeout = 20 * time.Second
	// concurrentReads bounds the requests whose manifests are in memory.
	concurrentReads = 8
)

// DB is what the service asks of Postgres, outside a change.
type DB interface {
	Namespaces(ctx context.Context, r page.Range) (page.Of[string], error)
	Namespace(ctx context.Context, name string) (map[string]string, error)
	CreateNamespace(ctx context.Context, name string, properties map[string]string) error
	AlterNamespace(ctx context.Context, name string, change func(map[string]string) error) error
	DropNamespace(ctx context.Context, name string) error
	NamesWithSchemas(ctx context.Context, namespace string, r page.Range) (page.Of[string], error)
	AllFiles(ctx context.Context, tableID string, version int64, prefix, after string, firstPage int) iter.Seq2[*datafile.Live, error]
	Committed(ctx context.Context, tableID string, paths []string) ([]string, error)
	Verdicts(ctx context.Context, tableID string, ids []string) (map[string]txlog.Verdict, error)
	ReplacedPartitions(ctx context.Context, tableID string, paths []string) ([]datafile.PartitionKey, error)
}

// Tx is what the service asks of a transaction.
type Tx interface {
	State() *tablestate.State
	CancelJobs(ctx context.Context, partitions []datafile.PartitionKey, reason string) error
}

// Objects is what the service asks of the tables' locations.
type Objects interface {
	filecheck.Objects
	Get(ctx context.Context, at objectkey.Location, maxBytes int64) ([]byte, error)
}

// Deps are what the service works with.
type Deps struct {
	DB      DB
	Objects Objects
	// Bucket is the server's own. StoreEndpoint and StoreRegion say how clients reach the object store.
	Bucket, StoreEndpoint, StoreRegion string

	Read      *read.Service
	Tables    *tables.Service
	Commits   *batching.Submitter
	Deletes   *deletes.Service
	Publisher *icebergmeta.Publisher
	Keys      *keys.Service
	Undo      *undo.Service
	Clock     *pgclock.Clock
	Gate      tablegate.Changer[Tx]
}

// Service is the catalog.
type Service struct {
	Deps
	reads *semaphore.Weighted
}

// New makes the service.
func New(deps Deps) *Service {
	return &Service{Deps: deps, reads: semaphore.NewWeighted(concurrentReads)}
}

// Loaded is a table as a client gets it.
type Loaded struct {
	Table *table.Table
	// Location is that of the file which holds Metadata. It is empty for a table that is only staged.
	Location string
	Metadata []byte

	published *icebergmeta.Published
}

// WithWritePaths tells an appender's client to write into the one folder that its keys reach.
func (l Loaded) WithWritePaths(access auth.Access) (_ Loaded, err error) {
	prefix := keys.Prefix(l.Table, access)
	if prefix != "" {
		l.Metadata, err = iceberg.WithWritePaths(l.Metadata, l.Table.Location.Join(prefix))
	}
	return l, err
}

// WithGC lets a client whose keys cannot delete ask for a purge.
func (l Loaded) WithGC() Loaded {
	l.Metadata = iceberg.WithGC(l.Table, l.Metadata)
	return l
}

// Table finds one that has a schema, as Postgres has it now.
func (s *Service) Table(ctx context.Context, name string) (*table.Table, error) {
	return withSchema(s.Read.Table(ctx, name))
}

func withSchema(t *table.Table, err error) (*table.Table, error) {
	if err == nil && t.Schema == nil {
		return nil, fault.Errorf(fault.TableNotFound, "the table %q has no schema, and so is not in the catalog", t.Name)
	}
	return t, err
}

// Load returns a table with all that has been committed to it. Without history, it has only the recent snapshots.
func (s *Service) Load(ctx context.Context, name string, history bool) (Loaded, error) {
	t, err := s.Table(ctx, name)
	if err != nil {
		return Loaded{}, err
	}
	if t, err = s.Read.Written(ctx, t); err != nil {
		return Loaded{}, err
	}
	loaded, err := s.show(ctx, t, 0)
	if err != nil || !history {
		return loaded, err
	}
	published, err := s.Publisher.WithHistory(ctx, t, loaded.published)
	if err != nil {
		return Loaded{}, err
	}
	return loadedOf(t, published), nil
}

func (s *Service) show(ctx context.Context, t *table.Table, version int64) (Loaded, error) {
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	published, err := s.Publisher.Publish(ctx, t, version)
	if err != nil {
		return Loaded{}, err
	}
	return loadedOf(t, published), nil
}

func loadedOf(t *table.Table, published *icebergmeta.Published) Loaded {
	return Loaded{Table: t, Location: published.Location, Metadata: published.Metadata, published: published}
}

// Creation is a request to create a table, or only to describe it.
type Creation = iceberg.Creation

// Decode reads the body of a request.
func Decode[T any](body []byte, into *T) error { return iceberg.Decode(body, into) }

// Create makes a table. A staged one is only described: the client's first commit creates it.
func (s *Service) Create(ctx context.Context, access auth.Access, name string, request *Creation) (Loaded, error) {
	if request.Staged && request.Location == "" {
		namespace, base := ident.SplitName(name)
		request.Location = objectkey.NamespaceLocation(s.Bucket, namespace).Join(base + "-" + ident.NewID()).String()
	}
	commit, err := request.Commit()
	if err != nil {
		return Loaded{}, err
	}
	t, err := s.draft(ctx, access, name, commit)
	if err != nil {
		return Loaded{}, err
	}
	if !request.Staged {
		if t, _, err = s.Tables.Create(ctx, name, s.definition(commit)); err != nil {
			return Loaded{}, err
		}
		return s.show(ctx, t, 0)
	}
	if err := s.checkNameFree(ctx, name); err != nil {
		return Loaded{}, err
	}
	// The client may be given keys for the location.
	if err := s.Tables.CheckEmpty(ctx, t.Location); err != nil {
		return Loaded{}, err
	}
	metadata, err := iceberg.Metadata(t, iceberg.History{At: time.Now(), Staged: true})
	return Loaded{Table: t, Metadata: metadata}, err
}

func (s *Service) checkNameFree(ctx context.Context, name string) error {
	_, err := s.Read.Table(ctx, name)
	switch {
	case err == nil:
		return exists(name)
	case fault.Is(err, fault.TableNotFound):
		return nil
	}
	return err
}

func exists(name string) error { return fault.About(name, fault.TableExists, "the table %q exists") }

// checkNew refuses a name under which the token cannot make a table.
func (s *Service) checkNew(ctx context.Context, access auth.Access, name string) error {
	if err := cmp.Or(access.Check(auth.Admin, name), ident.CheckTableName(name)); err != nil {
		return err
	}
	namespace, _ := ident.SplitName(name)
	_, err := s.DB.Namespace(ctx, namespace)
	return err
}

// definition gives the settings of a table that a commit creates.
func (s *Service) definition(commit *iceberg.Commit) table.Patch {
	return func(d *table.Definition) error {
		err := commit.Apply(d)
		// Clients choose a table's folder within its namespace's, which is Weir's own.
		if objectkey.InNamespaceLocation(s.Bucket, d.Location) {
			d.Retention.DeleteFiles = true
		}
		return err
	}
}

// draft returns the table that a commit would create, without storing it.
func (s *Service) draft(ctx context.Context, access auth.Access, name string, commit *iceberg.Commit) (*table.Table, error) {
	if err := s.checkNew(ctx, access, name); err != nil {
		return nil, err
	}
	definition, err := table.Define(s.definition(commit))
	if err != nil {
		return nil, err
	}
	location, _ := objectkey.ParseLocation(definition.Location) // Define has parsed it, unless it is empty
	if definition.Location != "" && !objectkey.IsOwnFolder(location, s.Bucket, name) {
		if err := access.CheckLocation(); err != nil {
			return nil, err
		}
	}
	t := table.New(ident.ShortName(name), location, definition.Settings)
	return t, iceberg.CheckPartitions(t)
}
