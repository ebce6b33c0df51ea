// Package pyproc calls Python functions for tests, in a process that stays, because imports are slow.
package pyproc

import (
	"bufio"
	"cmp"
	_ "embed"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/test/weirtest"
)

//go:embed serve.py
var serve string

// collectRarely comes before the imports, during which Python would collect garbage again and again.
const collectRarely = "import gc; gc.set_threshold(200_000); "

// Process starts with the first call, and ends with Close or with the test binary.
type Process struct {
	// ToolSet has the Python to run. By default it is readers.
	ToolSet string
	// Program defines what calls may use. Its dict storage gets the object store's address and keys.
	Program string

	mu  sync.Mutex
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

type request struct {
	Storage  map[string]string `json:"storage"`
	Source   string            `json:"source"`
	Function string            `json:"function"`
	Args     []string          `json:"args"`
}

type reply struct {
	Value jsontext.Value `json:"value"`
	Error string         `json:"error"`
}

// Call runs a function from source or from the program. An exception ends the test.
func Call[T any](env *weirtest.Env, p *Process, source, function string, args ...string) (value T) {
	env.T.Helper()
	s3 := env.Config.S3
	storage := map[string]string{
		"aws_endpoint_url": s3.Endpoint, "aws_region": s3.Region, "aws_allow_http": "true",
		"aws_access_key_id": s3.AccessKey, "aws_secret_access_key": s3.SecretKey,
	}
	answer, err := p.ask(weirtest.Tool(env.T, cmp.Or(p.ToolSet, "readers"), "python"), request{storage, source, function, args})
	weirtest.Must(env.T, err)
	if answer.Error != "" {
		env.T.Fatalf("%s%.300q: %s", function, args, answer.Error)
	}
	weirtest.Must(env.T, json.Unmarshal(answer.Value, &value))
	return value
}

// Close waits for the process to end.
func (p *Process) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		_ = p.in.Close()
		_ = p.cmd.Wait() // every call has had its answer
	}
}

func (p *Process) ask(path string, r request) (answer reply, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		if err := p.start(path); err != nil {
			return answer, err
		}
	}
	if err := json.MarshalEncode(jsontext.NewEncoder(p.in), r); err != nil {
		return answer, err
	}
	line, err := p.out.ReadBytes('\n')
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(line, &answer)
}

func (p *Process) start(path string) (err error) {
	cmd := exec.Command(path, "-c", collectRarely+p.Program+"\n"+serve)
	// A bare environment leaves the program no proxy, profile or metadata service to turn to.
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "PYTHONUTF8=1", "TZ=UTC"}
	// Polars keeps a timer running for every bucket that it has seen, and NumPy's threads spin.
	cmd.Env = append(cmd.Env, "POLARS_DISABLE_HTTP_RATE_LIMIT=1", "OPENBLAS_NUM_THREADS=1")
	cmd.Stderr = os.Stderr
	if p.in, err = cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	p.out = bufio.NewReader(out)
	return nil
}
