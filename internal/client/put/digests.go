package put

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/weir/weir/internal/client/put/resume"
)

// digestLoads finds the loads of the source's bytes, or of its first lines.
func (s *splitter) digestLoads(ctx context.Context) ([]*resume.Load, error) {
	if len(s.earlier.byDigest) == 0 {
		return nil, nil
	}
	bySize := map[int64]*resume.Load{}
	err := s.source.eachPrefix(ctx, func(size int64, digest resume.InputDigest) {
		if s.earlier.byDigest[digest] != nil {
			bySize[size] = s.earlier.byDigest[digest]
		}
	})
	if err != nil {
		return nil, err
	}
	var loads []*resume.Load
	for size, l := range bySize {
		prefix := *s.source
		prefix.original.Size = size
		l.Content = resume.Fingerprint{}
		if err := s.eachHash(ctx, &prefix, l.Content.Add); err != nil {
			return nil, err
		}
		for i := range l.Known {
			l.Known[i].Rows = resume.Span{End: l.Content.Rows}
		}
		loads = append(loads, l)
	}
	return loads, nil
}

// eachPrefix gives the digests of the file up to each place where it may once have ended: before and after each line break of
// text, and at its end.
func (f *file) eachPrefix(ctx context.Context, visit func(size int64, digest resume.InputDigest)) error {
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
		visit(size, resume.InputDigest(hash.Sum(sum[:0])))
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
