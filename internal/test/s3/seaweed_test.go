package s3

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server/doctor"
	"github.com/weir/weir/internal/test/deltatest"
	"github.com/weir/weir/internal/test/icebergtest"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// onSeaweedFS makes an installation whose object store is SeaweedFS.
func onSeaweedFS(t *testing.T) *weirtest.Env {
	program := weirtest.Tool(t, "seaweed", "weed")
	env, addr := weirtest.NewUnmigrated(t), proctest.FreeAddr(t)
	s3 := &env.Config.S3
	s3.Endpoint = "http://" + addr
	identities := fmt.Sprintf(`{"identities": [{"name": "weir", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`,
		s3.AccessKey, s3.SecretKey)
	portOf := func(addr string) string {
		_, port, _ := net.SplitHostPort(addr)
		return port
	}
	args := []string{
		"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + t.TempDir(), "-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.telemetry=false",
		"-s3", "-s3.port=" + portOf(addr), "-s3.port.iceberg=0", "-s3.config=" + proctest.WriteFile(t, "s3.json", identities),
	}
	for _, port := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+port+"="+portOf(proctest.FreeAddr(t)))
	}
	proctest.Run(t, "seaweedfs", localstack.Command{Path: program, Args: args, Env: []string{"HOME=" + t.TempDir()}, Dir: t.TempDir(), Addr: addr})
	env.Migrate()
	// It listens some seconds before it has a volume to write to.
	weirtest.Eventually(t, "SeaweedFS stores an object", func() bool { return env.Stores.Objects.Put(t.Context(), env.Stores.Own("first"), []byte("x")) == nil })
	return env
}

func TestSeaweedFSServesAsTheObjectStore(t *testing.T) {
	t.Parallel()
	env := onSeaweedFS(t)
	var failed []string
	weirtest.Must(t, doctor.Run(t.Context(), env.Config.StoreConfig, func(f doctor.Finding) {
		if f.Store == "S3" && f.Err != nil { // the other stores are shared, and so not durable
			failed = append(failed, fmt.Sprint(f.Check, ": ", f.Err))
		}
	}))
	weirtest.Equal(t, "what the doctor finds", failed, nil)

	weir := env.Start(weirtest.Brisk)
	weir.Create(events, `{"schema": [{"name": "id", "type": "long"}], "ingest": {"windowMs": 0}}`)
	weir.Compactor()
	const writers, requests = 8, 10
	var want []int64
	var sent []func() int
	for writer := range writers {
		sent = append(sent, weirtest.Later(func() (committed int) {
			for id := writer * requests; id < (writer+1)*requests; id++ {
				if weir.Do(fmt.Sprint("POST /tables/events/rows?id=row-", id), fmt.Sprintf(`{"id": %d}`, id)).Status == http.StatusOK {
					committed++
				}
			}
			return committed
		}))
	}
	for _, committed := range sent {
		weirtest.Equal(t, "a writer's commits", committed(), requests)
	}
	for id := range int64(writers*requests + 1) {
		want = append(want, id)
	}
	proctest.Current.Output(env, "put", events, proctest.WriteFile(t, "last.csv", fmt.Sprintln("id\n", writers*requests)), "--url", weir.URL)
	weir.Append(events, "id=bad", `{"id": -1}`)
	weir.CompactTo(events, 1)
	weir.Do("POST /tables/events/revert", `{"fromVersion": 1, "idPrefix": "bad"}`).Want(http.StatusOK)
	weir.CompactTo(events, 1)

	weirtest.Equal(t, "ids in Iceberg", icebergtest.NewPyIceberg(env, weir.URL, "").IDs(events, "true"), want)
	weirtest.Equal(t, "rows in Delta", deltatest.Read(env, events, deltatest.Query{}).Rows, int64(len(want)))
	weir.Patch(events, `{"retention": {"removedFileSeconds": 1}}`)
	weirtest.Eventually(t, "clean-up has left only the live file", func() bool {
		files := 0
		for _, key := range env.Keys(env.Table(events).Location) {
			if strings.HasSuffix(key, ".parquet") && !strings.Contains(key, "/_delta_log/") {
				files++
			}
		}
		return files == 1
	})
	weirtest.WantWords(t, proctest.Current.Output(env, "verify", events), "is sound")
}
