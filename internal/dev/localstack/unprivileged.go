package localstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// postgresAccount is the account to run Postgres as, or nil for the current one.
func postgresAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	u, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("as root, Postgres runs under the account nobody: %w", err)
	}
	// Parsed as signed, because macOS gives nobody the id -2.
	uid, uidErr := strconv.ParseInt(u.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// handOver gives path to the command's account, and returns the name by which
// the command can reach it.
func (s *Stack) handOver(c *Command, path string) (string, error) {
	if c.user == nil {
		return path, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	s.onStop(f.Close)
	if err := f.Chown(int(c.user.Uid), int(c.user.Gid)); err != nil {
		return "", fmt.Errorf("give a file to the account that runs Postgres: %w", err)
	}
	c.files = append(c.files, f)
	return inheritedPath(f, 2+len(c.files)), nil
}

// reachableBin returns a folder from which the account can run postgres and
// initdb: the installed one if it can, or else a mirror that lasts until Stop.
func (s *Stack) reachableBin(ctx context.Context, account *syscall.Credential, postgres string) (string, error) {
	postgres, err := filepath.EvalSymlinks(postgres)
	if err != nil {
		return "", err
	}
	bin := filepath.Dir(postgres)
	if account == nil {
		return bin, nil
	}
	tryIn := func(bin string) error {
		c := s.postgresCommand(account, filepath.Join(bin, "postgres"))
		c.Args = []string{"--version"}
		return runToEnd(ctx, c)
	}
	err = tryIn(bin)
	if !errors.Is(err, fs.ErrPermission) {
		return bin, err
	}

	// Not TMPDIR, which may be private too; nor /tmp, which is often noexec or in memory.
	mirror, err := os.MkdirTemp("/var/tmp", "weir-postgres-")
	if err != nil {
		return "", err
	}
	s.onStop(func() error { return os.RemoveAll(mirror) })
	// Postgres finds its libraries and shared files relative to its programs.
	for _, part := range []string{"bin/postgres", "bin/initdb", "lib", "share"} {
		if err := mirrorTree(filepath.Dir(bin), mirror, part); err != nil {
			return "", fmt.Errorf("mirror Postgres for an unprivileged account: %w", err)
		}
	}
	bin = filepath.Join(mirror, "bin")
	return bin, errors.Join(os.Chmod(mirror, 0o755), os.Chmod(bin, 0o755))
}

// mirrorTree makes from/part readable by all at to/part.
func mirrorTree(from, to, part string) error {
	if err := os.MkdirAll(filepath.Dir(filepath.Join(to, part)), 0o755); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(from), part, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		src := filepath.Join(from, name)
		dst := filepath.Join(to, name)
		switch {
		case d.IsDir():
			return errors.Join(os.Mkdir(dst, 0o755), os.Chmod(dst, 0o755)) // whatever the umask
		case d.Type() == fs.ModeSymlink:
			target, err := os.Readlink(src)
			if err != nil {
				return err
			}
			return os.Symlink(target, dst)
		default:
			return mirrorFile(src, dst)
		}
	})
}

// mirrorFile makes a hard link where that gives all the owner's access, or else a copy.
func mirrorFile(src, dst string) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	forAll := info.Mode() >> 6 & 0o5
	if info.Mode()&forAll == forAll && os.Link(src, dst) == nil {
		return nil
	}
	out, err := os.Create(dst)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(forAll*0o111), out.Close())
}
