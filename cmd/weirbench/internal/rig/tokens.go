package rig

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
)

// ServeWithTokens is Serve for a replica that knows so many senders, each by a name of its own. It returns their tokens.
func (s *Site) ServeWithTokens(ctx context.Context, senders int) (replica *Server, tokens []string, err error) {
	s.token = rand.Text()
	lines := "admin " + s.token + "\n"
	for i := range senders {
		tokens = append(tokens, rand.Text())
		lines += fmt.Sprintf("sender %s name=sender%d\n", tokens[i], i)
	}
	path := filepath.Join(s.rig.dir, s.rig.unique("tokens"))
	if err := os.WriteFile(path, []byte(lines), 0o600); err != nil {
		return nil, nil, err
	}
	replica, err = s.Serve(ctx, "--tokens-file", path)
	return replica, tokens, err
}
