package publish

import (
	"bytes"
	"io"
	"os"
)

const spoolMemoryBytes = 1 << 20

// spool collects an object's bytes, because a PUT must know their number. All but a small one go to a temporary file.
type spool struct {
	memory []byte
	file   *os.File
	size   int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	s.size += int64(len(p))
	if s.size <= spoolMemoryBytes {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-publish-"); err != nil {
			return 0, err
		}
		// Without a name, the file goes with the process however that ends.
		_ = os.Remove(s.file.Name())
		if _, err := s.file.Write(s.memory); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) reader() io.ReadSeeker {
	if s.file == nil {
		return bytes.NewReader(s.memory)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

func (s *spool) discard() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
