package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/support/spool"
)

const (
	// A client that takes longer than stallTimeout for chunkBytes of a reply is cut off.
	chunkBytes   = 64 << 10
	stallTimeout = 15 * time.Second
	// Replies that wait for their clients take this much memory together, and then this much disk.
	replyMemoryBytes, replyDiskBytes = 32 << 20, 2 << 30
	// pagesAtOnce bounds the pages of one kind that are being made. Each takes several times its size until it is encoded.
	pagesAtOnce = 4
)

// ErrClientGone says that a reply could not be delivered.
var ErrClientGone = errors.New("the client has gone")

// UnlessGone drops ErrClientGone, which is no fault of the server's.
func UnlessGone(err error) error {
	if errors.Is(err, ErrClientGone) {
		return nil
	}
	return err
}

// PageKind sorts pages into lines, so that those that are slow to make do not hold up the others.
type PageKind int

// The kinds of page.
const (
	SmallPage PageKind = iota
	LargePage
	// ObjectPage is made from the object store, which may be down while Postgres answers.
	ObjectPage
	pageKinds
)

// StartPage waits for the request's turn to make a page. The turn ends once the reply is encoded.
func (c *Call) StartPage(kind PageKind) error {
	turns := c.front.pages[kind]
	if err := turns.Acquire(c.Ctx, 1); err != nil {
		return fault.Errorf(fault.Unavailable, "the request ended while it waited for its turn")
	}
	c.pageTurn = turns
	return nil
}

func (c *Call) endPage() {
	if c.pageTurn != nil {
		c.pageTurn.Release(1)
		c.pageTurn = nil
	}
}

// Send answers with what encode writes, and a newline. It encodes all first, so that what the reply was made from need
// not be kept for a slow client. Unless the error is ErrClientGone, nothing has been sent.
func (c *Call) Send(status int, contentType string, encode func(io.Writer) error) error {
	body := c.front.replies.New()
	defer body.Close()
	err := encode(body)
	if err == nil {
		_, err = io.WriteString(body, "\n")
	}
	c.endPage()
	if errors.Is(err, spool.ErrFull) {
		return fault.Errorf(fault.Unavailable, "this replica has too many large replies in flight")
	}
	if err != nil {
		return fmt.Errorf("encoding the reply: %w", err)
	}
	header := c.Writer.Header()
	header["Content-Type"] = []string{contentType}
	header["Content-Length"] = []string{strconv.FormatInt(body.Size(), 10)}
	c.sendStatus(status)
	if c.copyBody(body) != nil {
		return ErrClientGone
	}
	return nil
}

func (c *Call) copyBody(body *spool.Spool) error {
	if body.Size() <= chunkBytes {
		_, err := io.Copy(c.Writer, body.Reader())
		return err
	}
	connection := http.NewResponseController(c.Writer)
	content := body.Reader()
	for left := body.Size(); left > 0; left -= chunkBytes {
		if err := connection.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			return err
		}
		if _, err := io.CopyN(c.Writer, content, min(left, chunkBytes)); err != nil {
			return err
		}
	}
	return nil
}

// NoContent answers 204, unless err is set. It returns err.
func (c *Call) NoContent(err error) error {
	if err == nil {
		c.sendStatus(http.StatusNoContent)
	}
	return err
}

func (c *Call) sendStatus(status int) {
	c.front.Metrics.Requests.WithLabelValues(strconv.Itoa(status)).Inc()
	c.Writer.WriteHeader(status)
}
