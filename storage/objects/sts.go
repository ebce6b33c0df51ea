package objects

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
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

// policy is for a session of a role, which is empty on stores other than Amazon's.
func (s Scope) policy(role string) ([]byte, error) {
	// Amazon's regions in China and for governments have ARNs of their own.
	partition, _, _ := strings.Cut(strings.TrimPrefix(role, "arn:"), ":")
	onAmazon := strings.HasPrefix(partition, "aws")
	if !onAmazon {
		partition = "aws"
	}
	bucket := "arn:" + partition + ":s3:::" + s.Folder.Bucket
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
	if onAmazon {
		// For a bucket with SSE-KMS. The role decides which keys, and the condition allows them only through S3.
		statements = append(statements, statement{
			"Allow", []string{"kms:Decrypt", "kms:GenerateDataKey"}, []string{"*"}, map[string]map[string]string{"StringLike": {"kms:ViaService": "s3.*"}},
		})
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
	policy, err := scope.policy(s.sts.Role)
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
	refusal, refused := errors.AsType[*stsRefusal](err)
	switch {
	case refused:
		return Keys{}, fault.Errorf(fault.Unavailable, "the object store's STS gives Weir no keys: %v", refusal)
	case unreachable:
		return Keys{}, outage("getting keys for", scope.Folder, err)
	case err != nil || given.SessionToken == "":
		return Keys{}, fault.Errorf(fault.NotSupported, "the object store gives Weir no short-lived keys; it needs an STS, and on Amazon --sts-endpoint and --sts-role")
	}
	return Keys{given.AccessKeyID, given.SecretAccessKey, given.SessionToken, given.Expiration.UTC(), s.PublicEndpoint(), s.Region()}, nil
}

// PublicEndpoint is the store's URL as clients see it.
func (s *Store) PublicEndpoint() string { return s.public.EndpointURL().String() }

// stsRefusal is an STS's own error. Amazon's throttling is one too, with the status 400.
type stsRefusal struct {
	XMLName xml.Name `xml:"ErrorResponse"`
	Code    string   `xml:"Error>Code"`
	Message string   `xml:"Error>Message"`
}

func (r *stsRefusal) Error() string { return fmt.Sprintf("%.80s: %.300s", r.Code, r.Message) }

// failOnOutage makes errors of the replies that do not mean that there is no STS, which the library would hide.
type failOnOutage struct{ http.RoundTripper }

func (f failOnOutage) RoundTrip(request *http.Request) (*http.Response, error) {
	const maxErrorBytes = 64 << 10
	reply, err := f.RoundTripper.RoundTrip(request)
	if err != nil || reply.StatusCode < http.StatusBadRequest {
		return reply, err
	}
	refusal := &stsRefusal{}
	isRefusal := xml.NewDecoder(io.LimitReader(reply.Body, maxErrorBytes)).Decode(refusal) == nil
	switch {
	case isRefusal:
		return nil, errors.Join(refusal, reply.Body.Close())
	case reply.StatusCode == http.StatusTooManyRequests, reply.StatusCode >= http.StatusInternalServerError && reply.StatusCode != http.StatusNotImplemented:
		return nil, errors.Join(errors.New(reply.Status), reply.Body.Close())
	}
	return reply, nil
}
