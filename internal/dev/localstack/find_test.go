package localstack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	tools, onPath := t.TempDir(), t.TempDir()
	t.Setenv("WEIR_TOOLS_DIR", tools)
	t.Setenv("PATH", onPath)
	install := func(dir, program string) string {
		must(t, os.MkdirAll(dir, 0o700))
		must(t, os.WriteFile(filepath.Join(dir, program), nil, 0o700))
		return filepath.Join(dir, program)
	}

	general := install(onPath, "python")
	if got, err := Find("python"); got != general {
		t.Errorf("with only PATH: got %q, %v; want %q", got, err, general)
	}
	if _, err := FindIn("readers", "python"); err == nil || !strings.Contains(err.Error(), "`.ci/tools readers`") {
		t.Errorf("with the set missing: got %v, want the command that installs it", err)
	}

	first := install(filepath.Join(tools, "iceberg", "bin"), "python")
	second := install(filepath.Join(tools, "readers", "bin"), "python")
	if got, err := Find("python"); got != first {
		t.Errorf("tool sets come before PATH: got %q, %v; want %q", got, err, first)
	}
	if got, err := FindIn("readers", "python"); got != second {
		t.Errorf("in one set: got %q, %v; want %q", got, err, second)
	}
}

func TestHintNamesOnlyPackagesThatExist(t *testing.T) {
	if hint := installHint("minio"); !strings.Contains(hint, "conda-forge minio-server") || strings.Contains(hint, "apt-get") {
		t.Errorf("got %q, want conda-forge's package and none from apt", hint)
	}
}

func TestAStartNamesEveryMissingStoreAndLeavesNothing(t *testing.T) {
	t.Setenv("WEIR_TOOLS_DIR", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	if _, err := Find("redis-server"); err == nil {
		t.Skip("Redis is installed in a system folder")
	}
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "postgres"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "postgres", "PG_VERSION"), []byte("1"), 0o600))
	_, err := Start(t.Context(), Options{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "install postgresql") || !strings.Contains(err.Error(), "install redis") {
		t.Errorf("got %v, want the commands that install both", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}
}
