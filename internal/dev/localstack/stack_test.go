package localstack

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/minio/minio-go/v7"
	"github.com/redis/go-redis/v9"
)

// ownerDirVar makes the test binary act as a program that owns a stack.
const ownerDirVar = "WEIR_TEST_STACK_DIR"

func TestMain(m *testing.M) {
	dir := os.Getenv(ownerDirVar)
	if dir == "" {
		os.Exit(m.Run())
	}
	s, err := Start(context.Background(), Options{Dir: dir})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = s.Stop()
}

func TestDataSurvivesKillsAndRestarts(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	dir := filepath.Join(t.TempDir(), "private folder")
	s := start(t, Options{Dir: dir})
	if s.EmbeddedS3 && os.Getenv("WEIR_TEST_STRICT") != "" {
		t.Fatal("MinIO is required, but the embedded S3 server was started")
	}
	writeMarks(t, s)

	if _, err := Start(ctx, Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second stack on the folder: got %v, want a refusal", err)
	}

	for _, p := range []*Process{s.Postgres, s.Redis, s.S3} {
		must(t, p.Kill())
		if accepts(ctx, p.Addr()) == nil {
			t.Errorf("%s still listens after Kill", p.name)
		}
		must(t, p.Start(ctx))
	}
	checkMarks(t, s)

	must(t, s.Stop())
	again := start(t, Options{Dir: dir})
	if again.PostgresURL != s.PostgresURL || again.RedisURL != s.RedisURL || again.S3Endpoint != s.S3Endpoint {
		t.Error("addresses or credentials changed over a restart")
	}
	checkMarks(t, again)
}

func TestStoresDieWithTheirOwner(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux signals orphans")
	}
	t.Parallel()
	owner := exec.Command(os.Args[0])
	owner.Env = append(os.Environ(), ownerDirVar+"="+t.TempDir())
	_, err := owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the owner said %q and ended with %v", line, owner.Wait())
	}

	stores, err := tree{root: owner.Process}.signalAll(syscall.SIGCONT)
	must(t, err)
	if len(stores) < 3 {
		t.Errorf("the owner has only the descendants %v", stores)
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	must(t, poll(ctx, func() error { return allGone(stores) }))
}

func TestDataNeedsThePostgresThatMadeIt(t *testing.T) {
	data := t.TempDir()
	must(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("99\n"), 0o600))
	if _, err := findPostgres(t.Context(), data); err == nil || !strings.Contains(err.Error(), "postgres 99 exactly") {
		t.Errorf("got %v, want an error that names version 99", err)
	}
}

func writeMarks(t *testing.T, s *Stack) {
	t.Helper()
	ctx := t.Context()
	pg, rdb := connect(t, s)
	_, err := pg.Exec(ctx, "CREATE TABLE marks AS SELECT 'kept' AS mark")
	must(t, err)
	must(t, rdb.Set(ctx, "mark", "kept", 0).Err())
	s3 := s3Client(t, s)
	must(t, s3.MakeBucket(ctx, "marks", minio.MakeBucketOptions{}))
	_, err = s3.PutObject(ctx, "marks", "mark", strings.NewReader("kept"), 4, minio.PutObjectOptions{})
	must(t, err)
}

func checkMarks(t *testing.T, s *Stack) {
	t.Helper()
	pg, rdb := connect(t, s)
	var inPostgres string
	must(t, pg.QueryRow(t.Context(), "SELECT mark FROM marks").Scan(&inPostgres))
	inRedis, err := rdb.Get(t.Context(), "mark").Result()
	must(t, err)
	inS3 := string(getObject(t, s3Client(t, s), "marks", "mark"))
	if inPostgres != "kept" || inRedis != "kept" || inS3 != "kept" {
		t.Errorf("Postgres has %q, Redis %q and S3 %q; want kept in each", inPostgres, inRedis, inS3)
	}
}

func connect(t *testing.T, s *Stack) (*pgx.Conn, *redis.Client) {
	t.Helper()
	pg, err := pgx.Connect(t.Context(), s.PostgresURL)
	must(t, err)
	t.Cleanup(func() { _ = pg.Close(context.Background()) })
	opts, err := redis.ParseURL(s.RedisURL)
	must(t, err)
	rdb := redis.NewClient(opts)
	t.Cleanup(func() { _ = rdb.Close() })
	return pg, rdb
}

func start(t *testing.T, opts Options) *Stack {
	t.Helper()
	s, err := Start(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Stop()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
