package put

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"path"
	"regexp"
)

// Tables also have files that are named by a digest of their input's path and bytes, with no span of rows. This file reads
// those names, so that their inputs are not loaded twice.

var digestName = regexp.MustCompile(`^` + namePrefix + `([0-9a-f]{32})-\d+\.parquet$`)

type inputDigest [16]byte

// loadsByDigest gives each load one part for each partition. Its rows are not known yet.
func loadsByDigest(h *history) map[inputDigest]*load {
	type partition struct {
		digest inputDigest
		folder string
	}
	loads := map[inputDigest]*load{}
	files := map[partition][]presence{}
	for _, t := range h.traces {
		folder, name := path.Split(t.path)
		match := digestName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		at := partition{folder: folder}
		_, _ = hex.Decode(at.digest[:], []byte(match[1])) // the pattern has checked it
		files[at] = append(files[at], t.presence())
		if loads[at.digest] == nil {
			loads[at.digest] = &load{}
		}
		loads[at.digest].version = max(loads[at.digest].version, t.version)
	}
	for at, each := range files {
		loads[at.digest].known = append(loads[at.digest].known, part{folder: at.folder, presence: presenceOfAll(each)})
	}
	return loads
}

// digestLoads finds the loads of the source's bytes, or of its first lines.
func (s *splitter) digestLoads(ctx context.Context) ([]*load, error) {
	if len(s.earlier.byDigest) == 0 {
		return nil, nil
	}
	bySize := map[int64]*load{}
	err := s.source.eachPrefix(ctx, func(size int64, digest inputDigest) {
		if s.earlier.byDigest[digest] != nil {
			bySize[size] = s.earlier.byDigest[digest]
		}
	})
	if err != nil {
		return nil, err
	}
	var loads []*load
	for size, l := range bySize {
		prefix := *s.source
		prefix.original.Size = size
		l.content = fingerprint{}
		if err := s.eachHash(ctx, &prefix, l.content.add); err != nil {
			return nil, err
		}
		for i := range l.known {
			l.known[i].rows = span{end: l.content.rows}
		}
		loads = append(loads, l)
	}
	return loads, nil
}

// eachPrefix gives the digests of the file up to each place where it may once have ended: before and after each line break of
// text, and at its end.
func (f *file) eachPrefix(ctx context.Context, visit func(size int64, digest inputDigest)) error {
	source, err := f.original.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	hash := sha256.New()
	hash.Write([]byte(f.foundAt + "\n"))
	var size int64
	var sum [sha256.Size]byte
	add := func(data []byte) {
		hash.Write(data)
		size += int64(len(data))
		visit(size, inputDigest(hash.Sum(sum[:0])))
	}
	lines := bufio.NewReaderSize(interruptible{ctx, io.NewSectionReader(source, 0, f.original.Size)}, 1<<16)
	for {
		line, err := lines.ReadSlice('\n')
		text := bytes.TrimRight(line, "\r\n")
		add(text)
		add(line[len(text):])
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
