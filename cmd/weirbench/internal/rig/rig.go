// Package rig runs what a benchmark measures: the three stores, and Weir's programs as child processes, all on loopback.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/objects"
)

const weirPackage = "github.com/weir/weir/cmd/weir"

// Options configure a Rig.
type Options struct {
	// Weir is the program to measure. Without it, the checkout around the working directory is built.
	Weir string
	// ProfileDir, if set, receives the servers' CPU profiles.
	ProfileDir string
}

// Rig is a set of stores in a temporary folder. It is not safe for concurrent use.
type Rig struct {
	Stack   *localstack.Stack
	Objects *objects.Store

	options Options
	dir     string
	serial  int
}

// Start builds weir if need be and starts the stores. Close must follow.
func Start(ctx context.Context, options Options) (*Rig, error) {
	dir, err := os.MkdirTemp("", "weirbench-")
	if err != nil {
		return nil, err
	}
	r := &Rig{options: options, dir: dir}
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context) (err error) {
	if r.options.Weir == "" {
		r.options.Weir = filepath.Join(r.dir, "weir")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", r.options.Weir, weirPackage).CombinedOutput(); err != nil {
			return fmt.Errorf("build weir (run from its checkout, or give --weir): %w\n%s", err, out)
		}
	}
	if r.Stack, err = localstack.Start(ctx, localstack.Options{Dir: filepath.Join(r.dir, "stores")}); err != nil {
		return err
	}
	r.Objects, err = objects.Open(server.LocalStores(r.Stack).S3)
	return err
}

// Close stops the stores and deletes their data.
func (r *Rig) Close() (err error) {
	if r.Objects != nil {
		r.Objects.Close()
	}
	if r.Stack != nil {
		err = r.Stack.Stop()
	}
	return errors.Join(err, os.RemoveAll(r.dir))
}

// unique returns a name that the rig has not used before.
func (r *Rig) unique(prefix string) string {
	r.serial++
	return fmt.Sprintf("%s%d", prefix, r.serial)
}

// environment is bare, so that the user's WEIR_*, AWS_* and proxy variables cannot redirect a child.
func (r *Rig) environment() []string {
	return []string{"PATH=/usr/bin:/bin", "HOME=" + r.dir, "TMPDIR=" + r.dir, "AWS_EC2_METADATA_DISABLED=true"}
}

// Run starts a child process. The caller stops it.
func (r *Rig) Run(ctx context.Context, command localstack.Command) (*localstack.Process, error) {
	command.Env = append(r.environment(), command.Env...)
	command.LogFile = filepath.Join(r.dir, r.unique("child")+".log")
	return localstack.Run(ctx, command)
}
