package localstack

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const stateFile = "stack.json"

// state is what a folder remembers between stacks.
type state struct {
	PostgresPort     int    `json:"postgresPort"`
	PostgresPassword string `json:"postgresPassword"`
	RedisPort        int    `json:"redisPort"`
	RedisPassword    string `json:"redisPassword"`
	S3Port           int    `json:"s3Port"`
	S3AccessKey      string `json:"s3AccessKey"`
	S3SecretKey      string `json:"s3SecretKey"`
}

// loadState reads the state, or makes one with new credentials and no ports.
func loadState(path string) (state, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{
			PostgresPassword: rand.Text(),
			RedisPassword:    rand.Text(),
			S3AccessKey:      rand.Text()[:20], // the longest that MinIO documents
			S3SecretKey:      rand.Text(),
		}, nil
	}
	if err != nil {
		return state{}, err
	}
	var st state
	if err := json.Unmarshal(data, &st); err != nil {
		return state{}, fmt.Errorf("read %s: %w", path, err)
	}
	return st, nil
}

// save replaces the file whole: losing it would lose the Postgres password.
func (st state) save(path string) error {
	data, err := json.MarshalIndent(st, "", "  ")
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(data, '\n'))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
