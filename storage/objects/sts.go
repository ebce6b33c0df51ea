package objects

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/objectkey"
)

const keyLife = time.Hour

// STSConfig says where short-lived keys come from.
type STSConfig struct {
	// Endpoint is the store's own if it is empty. Amazon also needs the ARN of a Role.
	Endpoint, Role string
}

// Scope is what short-lived keys may do: read a folder, and perhaps put into it.
type Scope struct {
	Folder objectkey.Location
	// Objects may be put at the paths below Folder that match one of Open and none of Closed. In them, * is any text.
	Open, Closed []string
}

// Keys are short-lived, and come with how clients reach the store.
type Keys struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	ExpiresAt                                  time.Time
	Endpoint, Region                           string
}

type statement struct {
	Effect    string
	Action    []string
	Resource  []string
	Condition map[string]map[string]string `json:",omitempty"`
}

func (s Scope) policy() ([]byte, error) {
	bucket := "arn:aws:s3:::" + s.Folder.Bucket
	folder := bucket + "/" + s.Folder.Key
	statements := []statement{
		{Effect: "Allow", Action: []string{"s3:GetObject"}, Resource: []string{folder + "*"}},
		{Effect: "Allow", Action: []string{"s3:GetBucketLocation"}, Resource: []string{bucket}},
		{"Allow", []string{"s3:ListBucket"}, []string{bucket}, map[string]map[string]string{"StringLike": {"s3:prefix": s.Folder.Key + "*"}}},
	}
	if len(s.Open) > 0 {
		puts := func(effect string, patterns []string) statement {
			rule := statement{Effect: effect, Action: []string{"s3:PutObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"}}
			for _, pattern := range patterns {
				rule.Resource = append(rule.Resource, folder+pattern)
			}
			return rule
		}
		statements = append(statements, puts("Allow", s.Open), puts("Deny", s.Closed))
	}
	return json.Marshal(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", statements})
}

// Vend asks the store's STS for keys. Without one, the error is fault.NotSupported.
func (s *Store) Vend(ctx context.Context, scope Scope) (Keys, error) {
	if strings.ContainsAny(scope.Folder.Key, "*?$") {
		return Keys{}, fault.Errorf(fault.NotSupported, "keys cannot be bound to a location with *, ? or $ in it")
	}
	policy, err := scope.policy()
	if err != nil {
		return Keys{}, err
	}
	own, err := s.keys.GetWithContext(s.client.CredContext())
	if err != nil {
		return Keys{}, outage("getting keys for", scope.Folder, err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	sts := credentials.STSAssumeRole{STSEndpoint: cmp.Or(s.sts.Endpoint, s.client.EndpointURL().String()), Options: credentials.STSAssumeRoleOptions{
		AccessKey: own.AccessKeyID, SecretKey: own.SecretAccessKey, SessionToken: own.SessionToken, Location: s.Region(),
		Policy: string(policy), DurationSeconds: int(keyLife.Seconds()), RoleARN: s.sts.Role, RoleSessionName: "weir",
	}}
	given, err := sts.RetrieveWithCredContext(&credentials.CredContext{Context: ctx, Client: &http.Client{Transport: failOnOutage{s.transport}}})
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case unreachable:
		return Keys{}, outage("getting keys for", scope.Folder, err)
	case err != nil || given.SessionToken == "":
		return Keys{}, fault.Errorf(fault.NotSupported, "the object store gives Weir no short-lived keys; it needs an STS, and on Amazon --sts-endpoint and --sts-role")
	}
	return Keys{given.AccessKeyID, given.SecretAccessKey, given.SessionToken, given.Expiration.UTC(), s.PublicEndpoint(), s.Region()}, nil
}

// PublicEndpoint is the store's URL as clients see it.
func (s *Store) PublicEndpoint() string { return s.public.EndpointURL().String() }

// failOnOutage makes errors of the statuses that say nothing about whether there is an STS, which the library would hide.
type failOnOutage struct{ http.RoundTripper }

func (f failOnOutage) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := f.RoundTripper.RoundTrip(request)
	if err == nil && reply.StatusCode >= http.StatusInternalServerError && reply.StatusCode != http.StatusNotImplemented {
		return nil, errors.Join(errors.New(reply.Status), reply.Body.Close())
	}
	return reply, err
}
