package release

import (
	"errors"
	"os/exec"
	"testing"
)

func TestACloneWithoutTheReleaseSaysSo(t *testing.T) {
	t.Chdir(t.TempDir())
	// Without git, or with a failure here, the folder stands for an archive.
	_ = exec.Command("git", "init").Run()
	if _, err := Last.Weir(t.Context()); !errors.Is(err, ErrNoHistory) {
		t.Fatalf("got %v, want ErrNoHistory", err)
	}
}
