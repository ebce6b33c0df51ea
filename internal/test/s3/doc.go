// Package s3 tests real weir processes on what an object store may hold or answer. A front on loopback plays the parts of
// Amazon S3 that MinIO lacks.
package s3
