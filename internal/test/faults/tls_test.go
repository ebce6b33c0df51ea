package faults

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// certificate is self-signed. Its files have the names that MinIO looks for.
type certificate struct {
	certFile, keyFile string
	cert, key         []byte
}

// newCertificate makes one for the given host names, or without any for 127.0.0.1.
func newCertificate(t *testing.T, names ...string) certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	weirtest.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: fmt.Sprint("weir test ", names)}, DNSNames: names,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if len(names) == 0 {
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	weirtest.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	weirtest.Must(t, err)
	dir := t.TempDir()
	c := certificate{
		certFile: filepath.Join(dir, "public.crt"), cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		keyFile: filepath.Join(dir, "private.key"), key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}
	weirtest.Must(t, os.WriteFile(c.certFile, c.cert, 0o600))
	weirtest.Must(t, os.WriteFile(c.keyFile, c.key, 0o600))
	return c
}

func (c certificate) client(t *testing.T) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.cert)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// securePostgres turns TLS on. The server writes the files itself, as it may run under another account.
func securePostgres(env *weirtest.Env, c certificate) (url string) {
	for name, data := range map[string][]byte{"server.crt": c.cert, "server.key": c.key} {
		env.Exec(fmt.Sprintf(`COPY (SELECT string_to_table('%s', E'\n')) TO PROGRAM 'umask 077; cat > %s'`, data, name))
	}
	setPostgres(env, "ssl", "on")
	return strings.Replace(env.Config.PostgresURL, "sslmode=disable", "sslmode=verify-full&sslrootcert="+c.certFile, 1)
}

func secureRedis(t *testing.T, c certificate) (url string) {
	settings := fmt.Sprintf("port 0\ntls-port PORT\ntls-auth-clients no\ntls-cert-file %q\ntls-key-file %q", c.certFile, c.keyFile)
	return "rediss://:" + redisPassword + "@" + startRedis(t, guarded+settings).Addr()
}

func secureMinIO(t *testing.T, c certificate, stores server.StoreConfig) (url string) {
	addr, dir, client := proctest.FreeAddr(t), t.TempDir(), c.client(t)
	proctest.Run(t, "minio", localstack.Command{
		Path: weirtest.Tool(t, "stores", "minio"), Dir: dir, Addr: addr,
		Args: []string{"server", "--quiet", "--address", addr, "--certs-dir", filepath.Dir(c.certFile), "data"},
		Env: []string{
			"HOME=" + dir, "MINIO_ROOT_USER=" + stores.S3.AccessKey, "MINIO_ROOT_PASSWORD=" + stores.S3.SecretKey,
			"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off",
		},
		Ready: func(context.Context, string) error {
			reply, err := client.Get("https://" + addr + "/minio/health/cluster")
			if err == nil && (reply.Body.Close() != nil || reply.StatusCode != http.StatusOK) {
				return fmt.Errorf("it answered %s", reply.Status)
			}
			return err
		},
	})
	return "https://" + addr
}

func TestTLSEverywhere(t *testing.T) {
	t.Parallel()
	env, cert := weirtest.NewAlone(t), newCertificate(t)
	stores := env.Config.StoreConfig
	stores.PostgresURL, stores.RedisURL, stores.S3.Endpoint = securePostgres(env, cert), secureRedis(t, cert), secureMinIO(t, cert, stores)
	trusting := func(command localstack.Command) localstack.Command {
		command.Env = append(command.Env, "SSL_CERT_FILE="+cert.certFile)
		return command
	}
	command := proctest.Current.ServeCommand(t, stores, "--tls-cert", cert.certFile, "--tls-key", cert.keyFile)
	url := "https://" + command.Addr
	command.Args = append(command.Args, "--commit-url", url)
	proctest.Run(t, "replica", trusting(command))
	proctest.Run(t, "compactor", trusting(proctest.Current.CompactorCommand(t, stores, url)))

	conn, err := api.Connect(url, api.WithDoer(cert.client(t)))
	weirtest.Must(t, err)
	weirtest.Must(t, api.Check(conn.CreateTableWithBodyWithResponse(t.Context(), "t", "application/json",
		strings.NewReader(`{"compaction": {"ratio": 1, "minFiles": 2}}`))))
	folder := t.TempDir()
	for i, name := range []string{"a.parquet", "b.parquet"} {
		weirtest.Must(t, os.WriteFile(filepath.Join(folder, name), parquetFile(t, int64(i), 1), 0o600))
	}
	put := proctest.Run(t, "put", trusting(proctest.Current.Command(t, stores, "put", "--url", url, "t", folder)))
	weirtest.Must(t, put.Wait(t.Context()))
	weirtest.Eventually(t, "the files are merged", func() bool {
		now, err := api.Value(conn.GetTableWithResponse(t.Context(), "t"))
		return err == nil && now.Files == 1 && now.Rows == 2
	})
	weirtest.Equal(t, "Postgres has TLS sessions", env.Count(`SELECT count(*) FROM pg_stat_ssl WHERE ssl`) > 0, true)

	// Without trust, nothing passes.
	stores.S3 = env.Config.S3
	doubter := proctest.Run(t, "doubter", proctest.Current.ServeCommand(t, stores))
	weirtest.Equal(t, "warnings of Redis's certificate", len(doubter.Logged("certificate")) > 0, true)
	env.Client(doubter.URL(), "").Do("POST /tables/t/commits", weirtest.Adding("a")).WantProblem(http.StatusServiceUnavailable, "unavailable")
}
