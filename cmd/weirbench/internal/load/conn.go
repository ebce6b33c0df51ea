package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
)

// conn is the least of an HTTP/1.1 client. That of net/http would cost as much CPU as the server under test.
type conn struct {
	net.Conn
	replies *bufio.Reader
	body    []byte
}

func dial(ctx context.Context, addr string) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: socket, replies: bufio.NewReader(socket)}, nil
}

// exchange sends a request and returns the reply's body, which is valid until the next call.
func (c *conn) exchange(request net.Buffers) ([]byte, error) {
	if _, err := request.WriteTo(c.Conn); err != nil {
		return nil, err
	}
	length, err := c.readHeader()
	if err != nil {
		return nil, err
	}
	c.body = slices.Grow(c.body[:0], length)[:length]
	_, err = io.ReadFull(c.replies, c.body)
	return c.body, err
}

func (c *conn) readHeader() (bodyLength int, err error) {
	for {
		line, err := c.replies.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			break
		}
		value, ok := bytes.CutPrefix(line, []byte("Content-Length: "))
		if ok {
			bodyLength, _ = strconv.Atoi(string(value)) // a bad one is refused below
		}
	}
	if bodyLength <= 0 {
		return 0, errors.New("the reply has no Content-Length")
	}
	return bodyLength, nil
}
