package objects

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/model/fault"
)

func TestOnlyAStoreWithoutAnSTSIsTakenForOne(t *testing.T) {
	sts := func(code string) string {
		return `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Code>` + code + `</Code></Error></ErrorResponse>`
	}
	for _, c := range []struct {
		status int
		body   string
		want   fault.Code
		words  string
	}{
		{http.StatusBadRequest, sts("Throttling"), fault.Unavailable, "Throttling"},
		{http.StatusBadRequest, sts("PackedPolicyTooLarge"), fault.Unavailable, "PackedPolicyTooLarge"},
		{http.StatusForbidden, sts("AccessDenied"), fault.Unavailable, "AccessDenied"},
		{http.StatusTooManyRequests, "", fault.Unavailable, ""},
		{http.StatusBadGateway, "", fault.Unavailable, ""},
		{http.StatusMethodNotAllowed, "<Error><Code>MethodNotAllowed</Code></Error>", fault.NotSupported, "needs an STS"},
		{http.StatusNotImplemented, "", fault.NotSupported, "needs an STS"},
	} {
		store := open(t, func(reply http.ResponseWriter, _ *http.Request) {
			reply.WriteHeader(c.status)
			_, _ = fmt.Fprint(reply, c.body)
		})
		_, err := store.Vend(t.Context(), Scope{Folder: somewhere})
		if !fault.Is(err, c.want) || !strings.Contains(fault.From(err).Detail, c.words) {
			t.Errorf("%d %s: got %v", c.status, c.body, err)
		}
	}
}

func TestAPolicyFollowsItsRolesPartition(t *testing.T) {
	for role, want := range map[string]struct {
		bucket string
		kms    bool
	}{
		"":                               {"arn:aws:s3:::weir", false},
		"arn:minio:iam:::role/r":         {"arn:aws:s3:::weir", false},
		"arn:aws:iam::1:role/r":          {"arn:aws:s3:::weir", true},
		"arn:aws-us-gov:iam::123:role/r": {"arn:aws-us-gov:s3:::weir", true},
	} {
		policy, err := Scope{Folder: somewhere}.policy(role)
		if err != nil || !strings.Contains(string(policy), want.bucket) || strings.Contains(string(policy), "kms:Decrypt") != want.kms {
			t.Errorf("%q: got %s, %v", role, policy, err)
		}
	}
}
