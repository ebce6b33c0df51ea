package objects

import (
	"context"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/internal/model/objectkey"
)

// uploadsPerPage is the most that S3 lists at once, and far more than one compactor has open.
const uploadsPerPage = 1000

// AbortUploads drops the parts of unfinished multipart uploads whose keys start with prefix's. No listing of objects
// shows them, but they are billed. MinIO finds them only if prefix is a whole key.
func (s *Store) AbortUploads(ctx context.Context, prefix objectkey.Location) error {
	core := minio.Core{Client: s.client}
	found, err := core.ListMultipartUploads(ctx, prefix.Bucket, prefix.Key, "", "", "", uploadsPerPage)
	if err != nil && !isNoUpload(err) {
		return explain("listing uploads under", prefix, err)
	}
	for _, upload := range found.Uploads {
		err := core.AbortMultipartUpload(ctx, prefix.Bucket, upload.Key, upload.UploadID)
		if err != nil && !isNoUpload(err) {
			return explain("aborting an upload under", prefix, err)
		}
	}
	return nil
}

// isNoUpload reports that the store has no upload to abort.
func isNoUpload(err error) bool {
	reply := minio.ToErrorResponse(err)
	return reply.Code == minio.NoSuchUpload || reply.StatusCode == http.StatusNotImplemented
}
