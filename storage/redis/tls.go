package redis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"

	goredis "github.com/redis/go-redis/v9"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// nodeDialer checks each node's certificate against the node's own name, where the library would take the URL's first
// host for all. Without TLS it returns nil, which leaves the dialing to the library.
func nodeDialer(ofURL *tls.Config) dialer {
	if ofURL == nil {
		return nil
	}
	ofNode := ofURL.Clone()
	ofNode.ServerName = ""
	dialAsNode := goredis.NewDialer(&goredis.Options{DialTimeout: dialTimeout, TLSConfig: ofNode})
	dialAsURL := goredis.NewDialer(&goredis.Options{DialTimeout: dialTimeout, TLSConfig: ofURL})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dialAsNode(ctx, network, addr)
		// Nodes that announce only an address often share one certificate, for the name of the whole service.
		mismatch, mismatched := errors.AsType[x509.HostnameError](err)
		if mismatched && isAddress(mismatch.Host) && !isAddress(ofURL.ServerName) {
			return dialAsURL(ctx, network, addr)
		}
		return conn, err
	}
}

func isAddress(host string) bool { return net.ParseIP(host) != nil }
