package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/weirtest"
)

// limits replaces buildah's own, which are higher than a CI job may set.
const limits = "--ulimit=nofile=4096:4096,nproc=4096:4096"

// imageStore is buildah with a store of its own. It needs no container engine and pulls nothing.
type imageStore struct {
	t    *testing.T
	root string
}

func (s imageStore) command(args ...string) localstack.Command {
	global := []string{"--root", filepath.Join(s.root, "root"), "--runroot", filepath.Join(s.root, "run"), "--storage-driver", "vfs"}
	buildah := weirtest.Tool(s.t, "image", "buildah")
	return localstack.Command{Path: buildah, Args: append(global, args...), Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.root, "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker",
		"CONTAINERS_HELPER_BINARY_DIR=" + filepath.Join(filepath.Dir(buildah), "..", "lib", "podman"),
	}}
}

func (s imageStore) run(args ...string) string {
	s.t.Helper()
	lines := strings.Split(strings.TrimSpace(proctest.Output(s.t, s.command(args...))), "\n")
	return lines[len(lines)-1]
}

func (s imageStore) policy() string {
	return "--signature-policy=" + proctest.WriteFile(s.t, "policy.json", `{"default": [{"type": "insecureAcceptAnything"}]}`)
}

// standIn makes an image of this name from a /tmp and some of this machine's files.
func (s imageStore) standIn(name string, files []string, env ...string) {
	container := s.run("from", s.policy(), "scratch")
	root := s.run("mount", container)
	weirtest.Must(s.t, os.Mkdir(filepath.Join(root, "tmp"), 0o700))
	weirtest.Must(s.t, os.Chmod(filepath.Join(root, "tmp"), os.ModePerm|os.ModeSticky))
	for _, file := range files {
		content, err := os.ReadFile(file)
		weirtest.Must(s.t, err)
		weirtest.Must(s.t, os.MkdirAll(filepath.Join(root, filepath.Dir(file)), 0o755))
		weirtest.Must(s.t, os.WriteFile(filepath.Join(root, file), content, 0o755))
	}
	for _, variable := range env {
		s.run("config", "--env", variable, container)
	}
	s.run("commit", s.policy(), container, name)
}

func output(t *testing.T, program string, args ...string) string {
	return strings.TrimSpace(proctest.Output(t, localstack.Command{Path: program, Args: args, Dir: weirtest.Root()}))
}

// build builds the Dockerfile as it is. The first base gets this machine's shell, Go and Go's caches.
func (s imageStore) build() {
	dockerfile, err := os.ReadFile(filepath.Join(weirtest.Root(), "Dockerfile"))
	weirtest.Must(s.t, err)
	bases := regexp.MustCompile(`(?m)^FROM (?:--\S+ )?(\S+)`).FindAllStringSubmatch(string(dockerfile), -1)
	weirtest.Equal(s.t, "base images", len(bases), 2)

	output(s.t, "go", "mod", "download")
	folders := strings.Split(output(s.t, "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	shell := append(regexp.MustCompile(`/\S+`).FindAllString(output(s.t, "ldd", "/bin/sh"), -1), "/bin/sh")
	s.standIn(bases[0][1], shell, "PATH="+folders[0]+"/bin:/bin", "GOROOT="+folders[0], "GOMODCACHE="+folders[1], "GOCACHE="+folders[2],
		"GOFLAGS="+os.Getenv("GOFLAGS"), "GOPROXY=off", "GOTOOLCHAIN=local", "HOME=/tmp")
	s.standIn(bases[1][1], nil, "PATH=/usr/local/bin")

	args := []string{"build", s.policy(), limits, "--pull=never", "--tag", "weir", "--build-arg", "VERSION=tested"}
	for _, folder := range folders {
		args = append(args, "--volume", folder+":"+folder)
	}
	s.run(append(args, weirtest.Root())...)
}

func TestTheImageDoesTheMainJob(t *testing.T) {
	if os.Getenv("WEIR_TEST_IMAGE") != "1" {
		t.Skip("building the image takes Linux and root: make image runs this test")
	}
	t.Parallel()
	weirtest.Must(t, proctest.DependOnSources())
	store := imageStore{t, t.TempDir()}
	store.build()
	var image struct {
		Docker struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
				Healthcheck     struct{ Test []string }
			} `json:"config"`
		}
	}
	weirtest.Must(t, json.Unmarshal([]byte(proctest.Output(t, store.command("inspect", "--type", "image", "weir"))), &image))
	config := image.Docker.Config
	weirtest.Equal(t, "user", config.User, "65532:65532")

	env := weirtest.New(t)
	addr := proctest.FreeAddr(t)
	inContainer := func(args ...string) localstack.Command {
		flags := []string{"run", "--env", "WEIR_LISTEN=" + addr, "--env", "WEIR_URL=http://" + addr}
		for _, variable := range proctest.Current.Command(t, env.Config.StoreConfig).Env {
			flags = append(flags, "--env", variable)
		}
		return store.command(slices.Concat(flags, []string{store.run("from", store.policy(), limits, "--pull=never", "weir"), "--"}, args)...)
	}
	weirtest.Equal(t, "has its version", strings.Contains(proctest.Output(t, inContainer("weir", "version")), "tested"), true)
	serve := inContainer(slices.Concat(config.Entrypoint, config.Cmd)...)
	serve.Addr, serve.Ready = addr, localstack.HTTPProbe("/readyz")
	replica := proctest.Run(t, "serve", serve)
	proctest.Output(t, inContainer(config.Healthcheck.Test[1:]...))
	proctest.Run(t, "compactor", inContainer(append(config.Entrypoint, "compactor")...))
	doTheMainJob(env, env.Client(replica.URL(), ""))
}
