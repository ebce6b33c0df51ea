package rig

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/internal/dev/localstack"
)

// Java is a program of one file.
type Java struct {
	Source string
	// Jars are folders of the java tool set.
	Jars []string
}

// command writes the program to a folder that lives as long as the site.
func (s *Site) command(program Java, args []string) (command localstack.Command, folder string, err error) {
	java, err := localstack.FindIn("java", "java")
	if err != nil {
		return command, "", MissingError{err}
	}
	if folder, err = os.MkdirTemp(s.rig.dir, "java"); err != nil {
		return command, "", err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(folder) })
	var classPath []string
	for _, jars := range program.Jars {
		classPath = append(classPath, filepath.Join(filepath.Dir(java), "..", jars, "*"))
	}
	source := filepath.Join(folder, "Main.java")
	options := []string{
		"-Djava.io.tmpdir=" + folder, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED",
		"-cp", strings.Join(classPath, string(filepath.ListSeparator)), source,
	}
	return localstack.Command{Path: java, Args: append(options, args...), Env: s.variables()}, folder, os.WriteFile(source, []byte(program.Source), 0o600)
}

// RunJava is RunScript for a Java program, in a new folder.
func RunJava[T any](ctx context.Context, site *Site, program Java, args ...string) (result T, err error) {
	command, folder, err := site.command(program, args)
	if err != nil {
		return result, err
	}
	return runFor[T](ctx, site, folder, command.Path, command.Args)
}

// ServeJava starts a program that lives as long as the site. Its arguments are `serve` and the address to listen on. It returns
// its URL once it answers at the given path.
func (s *Site) ServeJava(ctx context.Context, program Java, readyPath string) (string, error) {
	addr, err := localstack.FreeAddr()
	if err != nil {
		return "", err
	}
	command, _, err := s.command(program, []string{"serve", addr})
	if err != nil {
		return "", err
	}
	command.Addr, command.Ready = addr, localstack.HTTPProbe(readyPath)
	process, err := s.rig.Run(ctx, command)
	if err != nil {
		return "", err
	}
	s.closers = append(s.closers, process.Kill)
	return "http://" + addr, nil
}
