package main

import (
	"errors"
	"net/url"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/model/fault"
)

var adviceByCode = map[fault.Code]string{
	fault.Unauthenticated: "Give a token from the server's tokens file with --token or WEIR_TOKEN.",
	fault.Forbidden:       "Give a token with that role, with --token or WEIR_TOKEN.",
	fault.TableNotFound:   "weir tables lists the tables.",
	fault.StageNotFound:   "weir stage list TABLE lists the stages, and weir stage open TABLE STAGE opens one.",
	fault.VersionExpired:  "Ask for a newer version; the table's retention settings say how long old ones are kept.",
	fault.StageExists:     "Use the stage as it is, choose another name, or drop it with weir stage drop TABLE STAGE.",
	fault.StageFrozen:     "weir stage publish TABLE STAGE gives the verdict.",
}

// advise adds to an error what the user can do about it.
func advise(err error) string {
	advice, known := adviceByCode[fault.Code(api.ErrorCode(err))]
	if known {
		return err.Error() + "\n" + advice
	}
	failure, ok := errors.AsType[*fault.Error](err)
	if ok && failure.Code == fault.Unavailable {
		return err.Error() + "\nCheck that it is running, and the flags that name it."
	}
	_, unreachable := errors.AsType[*url.Error](err)
	if unreachable {
		return err.Error() + "\nIs the server running? Start one with weir dev, or name another with --url or WEIR_URL."
	}
	return err.Error()
}
