package iceberg

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
)

type exception struct {
	status int
	name   string
}

var (
	commitFailed = exception{http.StatusConflict, "CommitFailedException"}
	exceptions   = map[fault.Code]exception{
		fault.Unauthenticated:   {http.StatusUnauthorized, "NotAuthorizedException"},
		fault.Forbidden:         {http.StatusForbidden, "ForbiddenException"},
		fault.TableNotFound:     {http.StatusNotFound, "NoSuchTableException"},
		fault.NamespaceNotFound: {http.StatusNotFound, "NoSuchNamespaceException"},
		fault.TableExists:       {http.StatusConflict, "AlreadyExistsException"},
		fault.NamespaceExists:   {http.StatusConflict, "AlreadyExistsException"},
		fault.NamespaceNotEmpty: {http.StatusConflict, "NamespaceNotEmptyException"},
		fault.StaleBase:         commitFailed,
		fault.FileNotFound:      commitFailed,
		fault.Rewriting:         commitFailed,
		fault.Reverted:          commitFailed,
		fault.Throttled:         {http.StatusTooManyRequests, "SlowDownException"},
		fault.QueueFull:         {http.StatusTooManyRequests, "SlowDownException"},
		fault.Unavailable:       {http.StatusServiceUnavailable, "ServiceUnavailableException"},
		// Clients delete the files of a commit that is refused as bad or in conflict, and this one is in the table.
		fault.FileExists: {http.StatusUnprocessableEntity, "UnprocessableEntityException"},
	}
)

func fail(c *web.Call, failure *fault.Error) {
	e, known := exceptions[failure.Code]
	if !known {
		e = exception{http.StatusBadRequest, "BadRequestException"}
	}
	if e.status == http.StatusServiceUnavailable && isCommit(c) {
		e.name = "CommitStateUnknownException"
		// Java takes a 503 for a sure failure in some releases, and a 504 in none.
		e.status = http.StatusGatewayTimeout
	}
	if e.status == http.StatusTooManyRequests || e.status == http.StatusServiceUnavailable {
		c.Writer.Header().Set("Retry-After", "1")
	}
	sendError(c, e.status, e.name, messageOf(c, failure))
}

// javaMessages are worded as by Iceberg's own catalogs, since programs and tests look for those words.
var javaMessages = map[fault.Code]string{
	fault.TableNotFound: "Table does not exist: %s", fault.TableExists: "Table already exists: %s",
	fault.NamespaceNotFound: "Namespace does not exist: %s", fault.NamespaceExists: "Namespace already exists: %s",
	fault.NamespaceNotEmpty: "Namespace %s is not empty",
}

func messageOf(c *web.Call, failure *fault.Error) string {
	format := javaMessages[failure.Code]
	switch {
	case failure.Name == "" || format == "":
		return failure.Detail
	case failure.Code == fault.TableExists && isCommit(c):
		format = "Requirement failed: table already exists: %s"
	}
	return fmt.Sprintf(format, fmt.Sprintf("%.200s", failure.Name))
}

func isCommit(c *web.Call) bool {
	return c.Request.Method == http.MethodPost && c.Parameter("table") != ""
}

func sendError(c *web.Call, status int, name, message string) {
	type model struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	}
	body := map[string]model{"error": {message, name, status}}
	_ = send(c, status, func(w io.Writer) error { return json.NewEncoder(w).Encode(body) }) // there is nobody left to tell
}
