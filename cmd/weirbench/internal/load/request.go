package load

import (
	"bytes"
	"fmt"
	"net"
	"strings"
)

// The files that writers commit. No objects stand behind them.
const (
	FileBytes = 100_000
	FileRows  = 1_000
	days      = 10
)

// serialMark stands where a commit's number goes, and is as wide.
const serialMark = "#########"

// Day is the partition value of the nth day.
func Day(n int) string { return fmt.Sprintf("2026-01-%02d", n%days+1) }

// request is one writer's HTTP request. It is built once; only the commits' numbers change between sends.
type request struct {
	wire []byte
	// marks are the places of the numbers, two for each commit: in its id and in its path.
	marks  []int
	serial int
}

func newRequest(addr, table, writer, day string, commits int, stats string) *request {
	if stats != "" {
		stats = `,"stats":` + stats
	}
	fields := fmt.Sprintf(`"id":"%[1]s-%[2]s","add":[{"path":"day=%[3]s/%[1]s-%[2]s.parquet","size":%[4]d,"rows":%[5]d,"partition":{"day":"%[3]s"}%[6]s}]`,
		writer, serialMark, day, FileBytes, FileRows, stats)
	path, body := "/tables/"+table+"/commits", "{"+fields+"}"
	if commits > 1 {
		item := `{"table":"` + table + `",` + fields + "}"
		path = "/commits"
		body = `{"commits":[` + strings.Repeat(item+",", commits-1) + item + "]}"
	}
	r := &request{wire: fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		path, addr, len(body), body)}
	for at := 0; len(r.marks) < 2*commits; at += len(serialMark) {
		at += bytes.Index(r.wire[at:], []byte(serialMark))
		r.marks = append(r.marks, at)
	}
	return r
}

// next gives every commit a new number. The result is valid until the next call.
func (r *request) next() []byte {
	for i, at := range r.marks {
		if i%2 == 0 {
			r.serial++
		}
		for digit, rest := len(serialMark)-1, r.serial; digit >= 0; digit, rest = digit-1, rest/10 {
			r.wire[at+digit] = byte('0' + rest%10)
		}
	}
	return r.wire
}

// Rows are bodies that clients take in turn.
type Rows struct {
	ContentType string
	// Encoding is the bodies' Content-Encoding, if they have one.
	Encoding string
	Bodies   [][]byte
	// Tokens, if any, are dealt out among the clients.
	Tokens []string
	// AsEvents sends them to /events.
	AsEvents bool
}

func (r *Rows) request(addr, table, writer string, client, turn int) net.Buffers {
	body := r.Bodies[turn%len(r.Bodies)]
	route := "rows"
	if r.AsEvents {
		route = "events"
	}
	head := fmt.Appendf(nil, "POST /tables/%s/%s?id=%s-%d HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n",
		table, route, writer, turn, addr, r.ContentType, len(body))
	if r.Encoding != "" {
		head = fmt.Appendf(head, "Content-Encoding: %s\r\n", r.Encoding)
	}
	if len(r.Tokens) > 0 {
		head = fmt.Appendf(head, "Authorization: Bearer %s\r\n", r.Tokens[client%len(r.Tokens)])
	}
	return net.Buffers{append(head, "\r\n"...), body}
}
