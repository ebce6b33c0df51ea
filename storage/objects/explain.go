package objects

import (
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

// passingCodes come with the status 400, but say nothing about the request: a later one may work.
var passingCodes = []string{"RequestTimeout", "ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}

// explain sorts an error of the library into the kinds that the package comment lists.
func explain(doing string, at objectkey.Location, err error) error {
	if err == nil {
		return nil
	}
	reply := minio.ToErrorResponse(err)
	status := reply.StatusCode
	passing := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || slices.Contains(passingCodes, reply.Code)
	switch {
	case reply.Code == minio.NoSuchKey:
		return fmt.Errorf("%q: %w", at, fs.ErrNotExist)
	case status >= 400 && status < 500 && !passing:
		return &Refusal{At: at, Code: reply.Code, Message: reply.Message}
	}
	return outage(doing, at, err)
}

func outage(doing string, at objectkey.Location, err error) error {
	return fault.Outage("the object store", fmt.Errorf("%s %q: %w", doing, at, err))
}

// isUnexplained reports a 400 without a code, for which the library puts the status line. The reply to a HEAD has no
// body, so it takes a GET to tell an expired token from a bad request.
func isUnexplained(err error) bool {
	return strings.HasPrefix(minio.ToErrorResponse(err).Code, "400")
}
