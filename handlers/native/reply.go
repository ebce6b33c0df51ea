package native

import (
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
)

var statuses = map[fault.Code]int{
	fault.InvalidRequest: 400, fault.InvalidFile: 400, fault.InvalidRow: 400,
	fault.Unauthenticated: 401, fault.Forbidden: 403,
	fault.TableNotFound: 404, fault.CommitNotFound: 404, fault.JobNotFound: 404, fault.StageNotFound: 404, fault.ErasureNotFound: 404,
	fault.TableExists: 409, fault.LocationInUse: 409, fault.Skipped: 409, fault.StageExists: 409, fault.StageFrozen: 409,
	fault.FileExists: 409, fault.FileNotFound: 409, fault.OffsetConflict: 409, fault.LeaseLost: 409, fault.RowCountMismatch: 409,
	fault.VersionExpired: 410, fault.TooLarge: 413, fault.IDReused: 422, fault.CannotRevert: 409, fault.Reverted: 409, fault.NotSupported: 501,
	fault.Rewriting: 409, fault.MixedPartitions: 409, fault.Erased: 409, fault.VersionChanged: 409,
	fault.Throttled: 429, fault.QueueFull: 429, fault.Unavailable: 503,
}

// reply sends a JSON body. It returns nil unless the body cannot be encoded: a client that has gone is no fault.
func reply[T any](c *web.Call, status int, body T) error {
	return web.UnlessGone(send(c, status, "application/json", body))
}

func send[T any](c *web.Call, status int, contentType string, body T) error {
	return c.Send(status, contentType, func(w io.Writer) error { return json.MarshalWrite(w, &body, replyOptions) })
}

func createdOrOK(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// fail is the one place where faults become statuses.
func fail(c *web.Call, failure *fault.Error) {
	status, known := statuses[failure.Code]
	if !known {
		status = http.StatusConflict // a verdict that a newer release gave
	}
	sendProblem(c, status, failure)
}

func sendProblem(c *web.Call, status int, failure *fault.Error) {
	problem := api.Problem{Title: http.StatusText(status), Status: status, Code: string(failure.Code), Detail: failure.Detail}
	switch status {
	case http.StatusUnauthorized:
		c.Writer.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		problem.Detail += "; send the same request again, a commit with the same id"
		fallthrough
	case http.StatusTooManyRequests:
		pause := max(failure.RetryAfter, time.Second)
		c.Writer.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(pause.Seconds()))))
	}
	_ = send(c, status, "application/problem+json", problem) // there is nobody left to tell
}
