// Package fault names the errors that clients are told of.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Code is the stable name of a fault, as clients see it.
type Code string

// Faults of a request. Nothing was queued.
const (
	InvalidRequest  Code = "invalid_request"
	InvalidFile     Code = "invalid_file"
	InvalidRow      Code = "invalid_row"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	TableNotFound   Code = "table_not_found"
	CommitNotFound  Code = "commit_not_found"
	JobNotFound     Code = "job_not_found"
	StageNotFound   Code = "stage_not_found"
	ErasureNotFound Code = "erasure_not_found"
	TableExists     Code = "table_exists"
	StageExists     Code = "stage_exists"
	StageFrozen     Code = "stage_frozen"
	LocationInUse   Code = "location_in_use"
	VersionExpired  Code = "version_expired"
	TooLarge        Code = "too_large"
	IDReused        Code = "id_reused"
	NotSupported    Code = "not_supported"
	Skipped         Code = "skipped"

	NamespaceNotFound Code = "namespace_not_found"
	NamespaceExists   Code = "namespace_exists"
	NamespaceNotEmpty Code = "namespace_not_empty"
)

// Verdicts on a commit that did not apply, or that an undo has taken out.
const (
	FileExists       Code = "file_exists"
	FileNotFound     Code = "file_not_found"
	OffsetConflict   Code = "offset_conflict"
	StaleBase        Code = "stale_base"
	Duplicate        Code = "duplicate"
	Rewriting        Code = "rewriting"
	MixedPartitions  Code = "mixed_partitions"
	CannotRevert     Code = "cannot_revert"
	VersionChanged   Code = "version_changed"
	Erased           Code = "erased"
	Reverted         Code = "reverted"
	LeaseLost        Code = "lease_lost"
	RowCountMismatch Code = "row_count_mismatch"
)

// Temporary faults: the same request may be sent again. Only Unavailable leaves the outcome unknown.
const (
	Throttled   Code = "throttled"
	QueueFull   Code = "queue_full"
	Unavailable Code = "unavailable"
)

// ErrPoison marks a failure that lies in the data and would recur on every try, unlike an outage.
var ErrPoison = errors.New("it cannot be applied")

// ErrNewerFormat marks what a later release wrote. It is not broken, so it must be left for that release.
var ErrNewerFormat = errors.New("written by a newer release of Weir")

// Error is a fault that a client may be told of.
type Error struct {
	Code       Code          `json:"code"`
	Detail     string        `json:"detail"`
	RetryAfter time.Duration `json:"-"`
	// Name is that of the table or namespace which is missing or in the way, if so.
	Name  string `json:"-"`
	cause error
}

// About makes an Error with a Name, which is also the format's first argument.
func About(name string, code Code, format string, args ...any) *Error {
	return &Error{Code: code, Name: name, Detail: fmt.Sprintf(format, append([]any{name}, args...)...)}
}

// Errorf makes an Error with a formatted detail.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Invalidf makes an InvalidRequest.
func Invalidf(format string, args ...any) *Error { return Errorf(InvalidRequest, format, args...) }

// Outage says that a store did not answer. The cause may name hosts, so it is for logs and stays out of the detail.
func Outage(store string, cause error) error {
	return &Error{Code: Unavailable, Detail: store + " is unavailable", cause: cause}
}

// Denial is Outage for a store that answers, but turns Weir away. Clients are told why.
func Denial(store, why string, cause error) error {
	return &Error{Code: Unavailable, Detail: store + " is unavailable: " + why, cause: cause}
}

func (e *Error) Error() string {
	if e.cause != nil {
		return e.Detail + ": " + e.cause.Error()
	}
	return e.Detail
}

func (e *Error) Unwrap() error { return e.cause }

// Is reports whether err is an Error with the given code.
func Is(err error, code Code) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Code == code
}

// From finds the Error in err. An error of any other kind leaves the outcome unknown.
func From(err error) *Error {
	failure, ok := errors.AsType[*Error](err)
	if ok {
		return failure
	}
	return &Error{Code: Unavailable, Detail: "the server could not finish the request; its log says why", cause: err}
}
