package faults

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// startSecure starts a Redis that also serves TLS, at the returned port.
func startSecure(t *testing.T, c certificate, settings string, flags ...string) (server redisServer, tlsPort string) {
	t.Helper()
	tlsPort = port(proctest.FreeAddr(t))
	secure := fmt.Sprintf("tls-port %s\ntls-auth-clients no\ntls-cert-file %q\ntls-key-file %q\n", tlsPort, c.certFile, c.keyFile)
	return startRedis(t, secure+settings, flags...), tlsPort
}

// behindSentinel returns the URL of a sentinel at seedHost, which says that the server is at nodeHost.
func behindSentinel(t *testing.T, seed, node certificate, seedHost, nodeHost string) string {
	_, nodePort := startSecure(t, node, "")
	_, seedPort := startSecure(t, seed, fmt.Sprintf(`sentinel resolve-hostnames yes
		sentinel announce-hostnames yes
		sentinel monitor queues %s %s 1`, nodeHost, nodePort), "--sentinel")
	return fmt.Sprintf("rediss+sentinel://%s:%s?master_name=queues", seedHost, seedPort)
}

// behindSeed returns the URL of a cluster's node at seedHost, which says that all slots are at nodeHost.
func behindSeed(t *testing.T, seed, node certificate, seedHost, nodeHost string) string {
	const settings = "cluster-enabled yes\ncluster-preferred-endpoint-type hostname\ncluster-announce-hostname %s\ncluster-port %s"
	bus := port(proctest.FreeAddr(t))
	owner, _ := startSecure(t, node, fmt.Sprintf(settings, nodeHost, bus))
	first, seedPort := startSecure(t, seed, fmt.Sprintf(settings, seedHost, port(proctest.FreeAddr(t))))
	weirtest.Must(t, owner.admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	weirtest.Must(t, first.admin.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", port(owner.Addr()), bus).Err())
	owner.awaitSlots()
	first.awaitSlots()
	return fmt.Sprintf("rediss+cluster://%s:%s", seedHost, seedPort)
}

func TestTLSChecksEachRedisNodeByItsOwnName(t *testing.T) {
	t.Parallel()
	const address, name = "127.0.0.1", "localhost"
	certificates := map[string]certificate{address: newCertificate(t), name: newCertificate(t, name)}
	trusted := proctest.WriteFile(t, "trusted.pem", string(certificates[address].cert)+string(certificates[name].cert))
	for topology, start := range map[string]func(*testing.T, certificate, certificate, string, string) string{"sentinel": behindSentinel, "cluster": behindSeed} {
		for _, test := range []struct {
			name, seedHost, nodeHost, nodeCertificate string
			status                                    int
		}{
			{"its own certificate", address, name, name, http.StatusOK},
			{"that of the first host", address, name, address, http.StatusServiceUnavailable},
			{"no name, and that of the service", name, address, name, http.StatusOK},
		} {
			t.Run(topology+"/"+test.name, func(t *testing.T) {
				t.Parallel()
				env := weirtest.NewUnmigrated(t)
				env.Config.RedisURL = start(t, certificates[test.seedHost], certificates[test.nodeCertificate], test.seedHost, test.nodeHost)
				command := proctest.Current.ServeCommand(t, env.Config.StoreConfig)
				command.Env = append(command.Env, "SSL_CERT_FILE="+trusted)
				replica := proctest.Run(t, "replica", command)
				c := env.Client(replica.URL(), "")
				c.Create("t", `{}`)
				c.Do("POST /tables/t/commits", weirtest.Adding("a")).Want(test.status)
				weirtest.Equal(t, "the log blames a certificate", len(replica.Logged("certificate")) > 0, test.status != http.StatusOK)
			})
		}
	}
}
