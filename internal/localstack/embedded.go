package localstack

import (
	"errors"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3afero"
	"github.com/spf13/afero"
)

// embeddedS3 is an S3 server inside this process, with its objects as files in dir.
func embeddedS3(dir, addr string) *Process {
	return &Process{name: "the embedded S3 server", addr: addr, launch: func() (*run, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		backend, err := s3afero.MultiBucket(afero.NewBasePathFs(afero.NewOsFs(), dir))
		if err != nil {
			return nil, err
		}
		l, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, err
		}
		server := &http.Server{
			Handler:           gofakes3.New(backend, gofakes3.WithoutVersioning()).Server(),
			ReadHeaderTimeout: time.Minute,
		}
		r := &run{
			signal: func(syscall.Signal) error { return errors.New("the embedded S3 server takes no signals") },
			stop:   server.Close, // it buffers nothing that it has acknowledged
			kill:   server.Close,
			done:   make(chan struct{}),
		}
		go func() {
			defer close(r.done)
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				r.err = err
			}
		}()
		return r, nil
	}}
}
