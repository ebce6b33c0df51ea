package handlers

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/table"
	"github.com/weir/weir/internal/support/tracing"
)

var statuses = map[table.Code]int{
	table.InvalidRequest: 400, table.InvalidFile: 400,
	table.Unauthenticated: 401, table.Forbidden: 403,
	table.TableNotFound: 404, table.CommitNotFound: 404, table.JobNotFound: 404, table.StageNotFound: 404,
	table.TableExists: 409, table.LocationInUse: 409, table.Skipped: 409, table.StageExists: 409, table.StageFrozen: 409,
	table.FileExists: 409, table.FileNotFound: 409, table.OffsetConflict: 409, table.LeaseLost: 409, table.RowCountMismatch: 409,
	table.VersionExpired: 410, table.TooLarge: 413, table.IDReused: 422,
	table.Throttled: 429, table.QueueFull: 429, table.Unavailable: 503,
}

// lenient lets a reply quote text that came in as broken UTF-8.
var lenient = jsontext.AllowInvalidUTF8(true)

// reply sends a JSON body. It returns nil unless the body cannot be encoded: a client that has gone is no fault.
func reply[T any](c *call, status int, body T) error {
	encoded, err := json.Marshal(&body, lenient)
	if err == nil {
		_ = c.send(status, "application/json", encoded)
	}
	return err
}

func (c *call) send(status int, contentType string, body []byte) error {
	c.api.Metrics.Requests.WithLabelValues(strconv.Itoa(status)).Inc()
	header := c.w.Header()
	header["Content-Type"], header["Content-Length"] = []string{contentType}, []string{strconv.Itoa(len(body) + 1)}
	c.w.WriteHeader(status)
	_, err := c.w.Write(append(body, '\n'))
	return err
}

// fail answers with the problem that err stands for.
func (c *call) fail(err error) {
	if _, explained := errors.AsType[*table.Error](err); !explained && c.ctx.Err() == nil {
		c.api.Catalog.Log.Error("a request failed", "request", c.w.Header().Get(tracing.Header), "method", c.r.Method, "path", c.r.URL.Path, "error", err)
	}
	fault := table.AsError(err)
	status, known := statuses[fault.Code]
	if !known {
		status = http.StatusConflict // a verdict that a newer release gave
	}
	c.problem(status, fault)
}

func (c *call) problem(status int, fault *table.Error) {
	problem := api.Problem{Title: http.StatusText(status), Status: status, Code: string(fault.Code), Detail: fault.Detail}
	switch status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		problem.Detail += "; send the same request again, a commit with the same id"
		fallthrough
	case http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(max(fault.RetryAfter, time.Second).Seconds()))))
	}
	body, _ := json.Marshal(problem, lenient) // strings and numbers cannot fail
	_ = c.send(status, "application/problem+json", body)
}

// noContent answers 204, unless err is set.
func (c *call) noContent(err error) error {
	if err == nil {
		c.api.Metrics.Requests.WithLabelValues(strconv.Itoa(http.StatusNoContent)).Inc()
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
