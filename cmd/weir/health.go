package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/server"
)

func healthCommand() *cobra.Command {
	var listen, certificate string
	cmd := &cobra.Command{
		Use:     "health",
		Short:   "Exit with 0 if the replica on this machine is ready",
		Long:    "Asks /readyz of the replica that was started with the same flags or variables. It is the image's health check.",
		Example: "  weir health --listen 0.0.0.0:8080",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, port, err := net.SplitHostPort(listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			if net.ParseIP(host).IsUnspecified() {
				host = ""
			}
			scheme := "http://"
			if certificate != "" {
				scheme = "https://"
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, scheme+net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)+"/readyz", nil)
			if err != nil {
				return err
			}
			// The certificate is for the service's name, not for loopback, and nothing secret is sent.
			transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // see above
			reply, err := (&http.Client{Timeout: 5 * time.Second, Transport: transport}).Do(request)
			if err != nil {
				return err
			}
			err = reply.Body.Close()
			if reply.StatusCode != http.StatusOK {
				return fmt.Errorf("the replica is not ready: %s", reply.Status)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", server.Defaults().Listen, "the replica's address")
	cmd.Flags().StringVar(&certificate, "tls-cert", "", "set if the replica serves HTTPS")
	return cmd
}
