package server

import (
	"context"

	"github.com/weir/weir/batching"
	"github.com/weir/weir/batching/flush"
	"github.com/weir/weir/batching/intake"
	"github.com/weir/weir/batching/pressure"
	"github.com/weir/weir/batching/transact"
	"github.com/weir/weir/batching/verdicts"
	"github.com/weir/weir/handlers/native"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/txlog"
	"github.com/weir/weir/internal/replica/health"
	"github.com/weir/weir/internal/replica/pgclock"
	"github.com/weir/weir/internal/replica/tablecache"
	"github.com/weir/weir/internal/replica/tablegate"
	"github.com/weir/weir/internal/rules/throttle"
	"github.com/weir/weir/internal/service/checkpoint"
	"github.com/weir/weir/internal/service/cleanup"
	"github.com/weir/weir/internal/service/clockstep"
	"github.com/weir/weir/internal/service/deletes"
	"github.com/weir/weir/internal/service/erasure"
	"github.com/weir/weir/internal/service/filecheck"
	"github.com/weir/weir/internal/service/history"
	"github.com/weir/weir/internal/service/jobs"
	"github.com/weir/weir/internal/service/keys"
	"github.com/weir/weir/internal/service/preview"
	"github.com/weir/weir/internal/service/publish"
	"github.com/weir/weir/internal/service/publish/deltalog"
	"github.com/weir/weir/internal/service/publish/icebergmeta"
	"github.com/weir/weir/internal/service/read"
	"github.com/weir/weir/internal/service/rowwriter"
	"github.com/weir/weir/internal/service/stages"
	"github.com/weir/weir/internal/service/tables"
	"github.com/weir/weir/internal/service/undo"
	"github.com/weir/weir/internal/service/uploads"
	"github.com/weir/weir/internal/source/ingest"
	"github.com/weir/weir/internal/source/restcatalog"
	"github.com/weir/weir/internal/support/loop"
	"github.com/weir/weir/internal/support/metrics"
	"github.com/weir/weir/internal/support/solo"
	"github.com/weir/weir/internal/support/tracing"
	"github.com/weir/weir/storage/redis"
)

// Services are the parts of one replica, wired together. They do nothing in the background until Run.
type Services struct {
	native.Services
	Metrics *metrics.Metrics
	Delta   *publish.Publisher
	Iceberg *icebergmeta.Publisher
	Catalog *restcatalog.Service

	wiring
	background []func(context.Context)
}

// wiring is what the services are made from.
type wiring struct {
	stores   Stores
	config   Config
	replica  string
	cache    *tablecache.Cache
	gate     *tablegate.Gate
	notifier *tablecache.Notifier
	clock    *pgclock.Clock
	health   *health.Reporter
	history  *history.Reader
	solo     *solo.Lock
	finisher *publish.Finisher
	files    *transact.FileWriter
	writer   *rowwriter.Service
	deleter  *deletes.Service
}

// NewServices wires a replica. remote and tracer may be nil.
func NewServices(stores Stores, config Config, remote *transact.Remote, tracer *tracing.Tracer) *Services {
	s := &Services{Metrics: metrics.New(), wiring: wiring{stores: stores, config: config, replica: ident.NewID()}}
	s.wireCatalog()
	s.wireCommitPath(remote, tracer)
	s.wirePublishers()
	s.wireRequests()
	s.wireBackground()
	return s
}

// Start reads what a replica must know before it serves.
func (s *Services) Start(ctx context.Context) error { return s.cache.Refresh(ctx) }

// Run does all background work until ctx ends.
func (s *Services) Run(ctx context.Context) { loop.Together(ctx, s.background...) }

func (s *Services) inBackground(work ...func(context.Context)) {
	s.background = append(s.background, work...)
}

// spedUp is only for work that tests wait for, since idle passes of the rest would just take their cores.
func (s *Services) spedUp(run func(context.Context)) func(context.Context) {
	return func(ctx context.Context) { run(loop.WithSpeedup(ctx, s.config.Speedup)) }
}

func (s *Services) wireCatalog() {
	log := s.config.Log
	s.clock = &pgclock.Clock{}
	s.cache = tablecache.New(s.stores.DB, s.clock)
	s.notifier = tablecache.NewNotifier(s.stores.Redis, s.cache, s.replica)
	s.gate = tablegate.New(s.stores.DB.HeadRows(), s.cache)
	s.gate.OnChange(s.notifier.Changed)
	s.gate.OnChange(s.Metrics.Changed)
	s.health = health.NewReporter(s.cache, s.gate, s.Metrics, log)
	s.history = s.stores.history()
	s.solo = solo.NewLock()
	s.Checker = filecheck.New(s.stores.Objects, s.health, s.Metrics, s.solo)
	steps := &clockstep.Service{DB: s.stores.DB, Cache: s.cache, Gate: s.gate, Clock: s.clock, Log: log}
	s.inBackground(s.notifier.Run, steps.Run, func(ctx context.Context) { s.cache.Run(ctx, log) })
}

func (s *Services) wireCommitPath(remote *transact.Remote, tracer *tracing.Tracer) {
	c, stores := s.config, s.stores
	finder := &verdicts.Finder{DB: stores.DB, Queue: stores.Redis}
	waiters := verdicts.NewWaiters(finder, c.Log)
	s.Gauges = pressure.NewGauges(stores.Redis, s.clock)
	s.Transactions = &transact.Operation{
		DB: stores.DB, Bucket: stores.own(), Gate: tablegate.ChangerFor(s.gate, commitTx), Plan: planWithin, Clock: s.clock, Waiters: waiters,
		Checker: s.Checker, Metrics: s.Metrics,
	}
	s.files = transact.NewFileWriter(s.Transactions, stores.Objects, s.health)
	s.deleter = deletes.New(deletes.Deps{
		DB: stores.DB, Objects: stores.Objects, Operation: s.Transactions, Gate: tablegate.ChangerFor(s.gate, deletesTx),
		Cache: s.cache, Gauges: s.Gauges, Clock: s.clock, Metrics: s.Metrics, Log: c.Log,
	})
	s.writer = rowwriter.New(rowwriter.Deps{
		DB: stores.DB, Locks: stores.Redis, Bucket: stores.own(), Files: s.files, Recent: &s.Transactions.RecentRows, Gauges: s.Gauges, Replica: s.replica,
		Deletes: s.deleter, Hook: c.Hook, Solo: s.solo, Cache: s.cache, Gate: s.gate, Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: c.Log,
	})
	s.Transactions.WriteAllRows = s.writer.WriteAll
	workers := flush.New(c.Workers, flush.Deps{
		Stream: stores.Redis, Replica: s.replica, Operation: s.Transactions, Remote: remote,
		Gauges: s.Gauges, Waiters: waiters, Finder: finder, Cache: s.cache, Clock: s.clock, Health: s.health,
		Solo: s.solo, Metrics: s.Metrics, Tracer: tracer, Log: c.Log, Hook: c.Hook,
	})
	in := intake.New(intake.Deps{
		Stream: stores.Redis, Bound: redis.Bound{Commits: c.MaxQueuedCommits, Bytes: c.MaxQueuedBytes}, Flusher: workers,
		Gauges: s.Gauges, Finder: finder, Metrics: s.Metrics, Log: c.Log, Hook: c.Hook,
	})
	s.Commits = &batching.Submitter{Checker: s.Checker, Intake: in, Waiters: waiters, Finder: finder, Metrics: s.Metrics, Resolve: s.deleter.Commit}
	s.Rows = ingest.New(ingest.Deps{DB: stores.DB, Solo: s.solo, Commits: s.Commits, Files: s.files, Gauges: s.Gauges, Cache: s.cache, Metrics: s.Metrics})

	s.cache.OnUpdate(s.Gauges.TableUpdated) // first, since the next three use a table's gauge
	s.cache.OnUpdate(workers.TableUpdated)
	s.cache.OnUpdate(in.TableUpdated)
	s.cache.OnUpdate(s.writer.TableUpdated)
	s.cache.OnUpdate(waiters.TableUpdated)
	s.Metrics.WatchTables(func() (all []throttle.Status) {
		for _, t := range s.cache.All() {
			status := s.Gauges.Status(t)
			status.Quarantined = s.Read.LastQuarantined(t.ID)
			all = append(all, status)
		}
		return all
	})
	s.inBackground(waiters.Run, workers.Run, in.Run, s.writer.Run, s.deleter.Run)
}

func (s *Services) wirePublishers() {
	// A publisher goes on past a lost transaction object, since the file rows still tell what its version did.
	salvaging := s.stores.history()
	salvaging.Salvage = func(ctx context.Context, tableID string, entry txlog.Entry, damage error) (txlog.Part, error) {
		s.health.SetAside(ctx, tableID, entry.Object, damage)
		return s.stores.DB.NetChange(ctx, tableID, entry.Version)
	}
	s.Delta = s.NewPublisher(deltalog.Format{DB: s.stores.DB, Objects: s.stores.Objects, History: salvaging, Health: s.health})
	s.Iceberg = icebergmeta.New(icebergmeta.Deps{
		DB: s.stores.DB, Objects: s.stores.Objects, History: s.history, Cache: s.cache,
		Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: s.config.Log,
	})
	s.finisher = &publish.Finisher{DB: s.stores.DB, Publishers: []*publish.Publisher{s.Delta}, OnDemand: s.Iceberg.Finish}
	s.cache.OnUpdate(s.Iceberg.TableUpdated)
	s.inBackground(s.spedUp(s.Delta.Run), s.Iceberg.Run)
}

// wireRequests makes the services that work only when they are asked.
func (s *Services) wireRequests() {
	stores := s.stores
	s.Read = &read.Service{DB: stores.DB, Cache: s.cache, Clock: s.clock, History: s.history, Writer: s.writer, Stores: []read.Store{
		{Name: "postgres", Ping: stores.DB.Ping},
		{Name: "redis", Ping: stores.Redis.Ping},
		{Name: "objects", Ping: func(ctx context.Context) error { return stores.Objects.Ping(ctx, stores.Bucket) }},
	}}
	s.inBackground(func(ctx context.Context) { s.Read.WatchQuarantine(ctx, s.config.Log) })
	s.Preview = &preview.Service{DB: stores.DB, Read: s.Read, Deletes: s.deleter}
	s.Keys = keys.New(stores.Objects, s.Metrics)
	s.Undo = undo.New(undo.Deps{
		DB: stores.DB, History: s.history, Read: s.Read, Commits: direct(s, undoTx), Files: s.files, Objects: stores.Objects,
		Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, undoTx), Metrics: s.Metrics,
	})
	s.Tables = &tables.Service{
		DB: stores.DB, Objects: stores.Objects, Bucket: stores.Bucket, Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, tablesTx), Notifier: s.notifier, Finisher: s.finisher,
		Queue: stores.Redis, Writer: s.writer, Clock: s.clock, Iceberg: s.Iceberg, CreateTable: stores.createTable, Commits: direct(s, tablesTx), Log: s.config.Log,
	}
	s.Rows.Tables = s.Tables
	s.Catalog = restcatalog.New(restcatalog.Deps{
		DB: stores.DB, Objects: stores.Objects, Bucket: stores.Bucket, StoreEndpoint: stores.Objects.PublicEndpoint(), StoreRegion: stores.Objects.Region(),
		Read: s.Read, Tables: s.Tables, Commits: s.Commits, Deletes: s.deleter, Publisher: s.Iceberg, Keys: s.Keys, Undo: s.Undo, Clock: s.clock,
		Gate: tablegate.ChangerFor(s.gate, catalogTx),
	})
	s.Uploads = &uploads.Service{DB: stores.DB, Objects: stores.Objects, Life: s.config.UploadLife}
}

// wireBackground makes the services that have work of their own.
func (s *Services) wireBackground() {
	c, stores := s.config, s.stores
	checkpointStore := checkpoint.NewStore(stores.own())
	checkpoints := checkpoint.NewService(checkpoint.Deps{
		DB: stores.DB, Store: checkpointStore, History: s.history, Triggers: checkpoint.Triggers{Entries: c.CheckpointEntries, Removals: c.CheckpointRemovals},
		Cache: s.cache, Gate: s.gate, Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: c.Log,
	})
	cleaner := cleanup.New(cleanup.Deps{
		DB: stores.DB, Queue: stores.Redis, Objects: stores.Objects, Bucket: stores.own(), BucketName: stores.Bucket,
		Store: checkpointStore, Checkpoints: checkpoints, Finisher: s.finisher, Commits: direct(s, cleanupTx), Replica: s.replica, Hook: c.Hook,
		InCatalogSince: s.Iceberg.FirstPublished, Writer: s.writer,
		Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, cleanupTx), Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: c.Log,
	})
	s.Jobs = jobs.New(jobs.Deps{
		DB: stores.DB, Queue: stores.Redis, Bucket: stores.own(),
		Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, jobsTx), Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: c.Log,
	})
	s.gate.OnChange(s.Jobs.Changed)
	s.Tables.PrepareFiles = s.Jobs.Prepare
	s.Stages = stages.New(stages.Deps{
		DB: stores.DB, ChangeStage: stores.changeStage, Bucket: stores.own(), Store: checkpointStore, Commits: direct(s, stagesTx), Checker: s.Checker, Hook: c.Hook,
		WriteAllRows: s.Read.Writer.WriteAll,
		Cache:        s.cache, Gate: tablegate.ChangerFor(s.gate, stagesTx), Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: c.Log,
	})
	s.Erasures = erasure.New(erasure.Deps{
		DB: stores.DB, Queue: stores.Redis, Objects: stores.Objects, Bucket: stores.Bucket, Writer: s.writer, Stages: s.Stages, Iceberg: s.Iceberg,
		Checkpoints: checkpointStore, Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, erasureTx), Clock: s.clock, Metrics: s.Metrics, Log: c.Log,
	})
	s.cache.OnUpdate(s.Erasures.TableUpdated)
	s.inBackground(checkpoints.Run, s.spedUp(cleaner.Run), s.Jobs.Run, s.Stages.Run, s.spedUp(s.Erasures.Run))
}

// NewPublisher puts a format into the publishers' frame.
func (s *Services) NewPublisher(format publish.Format) *publish.Publisher {
	return publish.New(format, publish.Deps{
		DB: s.stores.DB, Objects: s.stores.Objects, Replica: s.replica, Hook: s.config.Hook,
		Cache: s.cache, Gate: tablegate.ChangerFor(s.gate, publishTx), Clock: s.clock, Health: s.health, Metrics: s.Metrics, Log: s.config.Log,
	})
}
