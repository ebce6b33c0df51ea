package localstack

import (
	"context"
	"fmt"
	"os"
)

const s3Region = "us-east-1"

// startS3 keeps a folder on the server that made it, as neither reads the other's data.
func (s *Stack) startS3(ctx context.Context, st state, embedded bool) error {
	addr := loopback(st.S3Port)
	s.S3Endpoint = "http://" + addr
	s.S3Region = s3Region
	s.S3AccessKey = st.S3AccessKey
	s.S3SecretKey = st.S3SecretKey

	minioDir := s.path("minio")
	embeddedDir := s.path("embedded-s3")
	program, missing := Find("minio")
	var why string
	switch {
	case exists(minioDir) && missing != nil:
		return fmt.Errorf("%s holds MinIO's data, but %w", minioDir, missing)
	case exists(minioDir):
	case missing != nil:
		why = missing.Error()
	case embedded:
		why = "it was asked for"
	case exists(embeddedDir):
		why = "it made the data in " + embeddedDir + "; a new --dir would use MinIO"
	}
	if why == "" {
		return s.startMinIO(ctx, program, minioDir, addr)
	}
	s.log.Warn("using an embedded S3 server in place of MinIO; it checks no credentials and is not crash-safe", "reason", why)
	s.EmbeddedS3 = true
	s.S3 = embeddedS3(embeddedDir, addr)
	return s.S3.Start(ctx)
}

func (s *Stack) startMinIO(ctx context.Context, program, dir, addr string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	c := s.command("minio", program)
	// Paths are relative, because MinIO reads braces in one as a list of drives.
	c.Dir = dir
	c.Args = []string{"server", "--quiet", "--address", addr, "--certs-dir", "certs", "data"}
	c.Env = append(c.Env,
		"HOME="+dir,
		"MINIO_ROOT_USER="+s.S3AccessKey,
		"MINIO_ROOT_PASSWORD="+s.S3SecretKey,
		"MINIO_SITE_REGION="+s.S3Region,
		"MINIO_BROWSER=off",
		"MINIO_UPDATE=off",
		"MINIO_CALLHOME_ENABLE=off",
		"MINIO_SCANNER_SPEED=slowest", // its crawl over all objects serves nothing here
	)
	if s.disposable {
		c.Env = append(c.Env, "GOGC=400") // trades memory for time
	}
	c.Addr = addr
	c.Ready = HTTPProbe("/minio/health/cluster") // "ready" answers 200 before writes work
	var err error
	s.S3, err = Run(ctx, c)
	return err
}
