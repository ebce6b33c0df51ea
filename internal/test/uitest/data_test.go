package uitest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestRowsAndUndoInBrowser(t *testing.T) {
	t.Parallel()
	browse := browser(t)
	env := weirtest.New(t)
	open, guarded := env.Start(), env.Start(env.WithTokens(tokens))
	browse("data.mjs", open.URL, guarded.URL, markup)
}

func TestSnippetsRunAsCopied(t *testing.T) {
	t.Parallel()
	browse, python := browser(t), weirtest.Tool(t, "readers", "python")
	env := weirtest.New(t)
	open, guarded := env.Start(), env.Start(env.WithTokens(tokens))
	open.Create("shop.orders", `{"schema": [{"name": "item", "type": "string"}]}`)
	s3, sparkPython := env.Config.S3, ""
	if os.Getenv("WEIR_TEST_ENGINES") == "1" {
		sparkPython = weirtest.Tool(t, "spark", "python")
	}
	browse("snippets.mjs", open.URL, guarded.URL, t.TempDir(), python, proctest.Current.Path(t), filepath.Join(weirtest.Root(), "api", "python"),
		s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey, sparkPython)
}
