package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/objectkey"
	"github.com/weir/weir/storage/objects"
)

const objectStore = "S3"

var probeText = []byte("weir doctor writes this, and deletes it again.\n")

// bucket is where the object store is tried.
type bucket struct {
	*objects.Store
	// folder is this run's own.
	folder objectkey.Location
	config objects.Config
}

func tryObjects(ctx context.Context, store *objects.Store, config objects.Config, name string, report func(Finding)) {
	b := bucket{store, objectkey.Location{Bucket: name, Key: "_weir/doctor/" + ident.NewID() + "/"}, config}
	const overwrites = "An upload could then replace a committed file. Use a store that honours If-None-Match, or let no writer use upload URLs or weir put."
	reached := tryAll(ctx, objectStore, []check{
		{name: "has the bucket", first: true, try: func(ctx context.Context) error { return b.Ping(ctx, name) },
			advice: "Nothing else is tried. A refused signature points to --s3-secret-key or --s3-region, and no answer to --s3-endpoint. " +
				"If the bucket is missing, create it, or start weir serve with s3:CreateBucket."},
		{name: "stores an object", first: true, try: b.put, advice: "No commit can apply. Allow s3:PutObject."},
		{name: "has the time of this machine", try: b.checkClock, advice: "Signatures may be refused, and clean-up misjudges objects' ages. Run NTP on both machines."},
		{name: "reads it, whole and in part", try: b.get, advice: "Nothing can be published or compacted. Allow s3:GetObject, and let no proxy drop Range."},
		{name: "lists it at once", try: b.list, advice: "Clean-up and the Delta log rely on that. Allow s3:ListBucket."},
		{name: "refuses to overwrite when asked", try: b.putConditionally, advice: overwrites},
		{name: "takes an object in parts", try: b.putInParts, advice: "Compactors cannot write large files. Allow multipart uploads, and bodies of 16 MiB in any proxy."},
		{name: "drops unfinished parts", optional: true, try: func(ctx context.Context) error { return b.AbortUploads(ctx, b.folder.Join("parts")) },
			advice: "Those of killed compactors would stay, and be billed. Allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload."},
		{name: "takes a signed URL once", try: b.putSigned, advice: "weir put needs that. Check --s3-public-endpoint, and that no proxy changes the host or drops If-None-Match."},
		{name: "gives keys for one folder", optional: true, try: b.vend, advice: "Engines then need keys of their own. On Amazon, give --sts-endpoint and --sts-role."},
		{name: "gives no keys that reach further", try: b.overreach,
			advice: "Any reader's token would get keys to other tables. Turn the store's STS off, or give --sts-endpoint one that honours session policies."},
	}, report)
	if reached {
		tryAll(context.WithoutCancel(ctx), objectStore, []check{
			{name: "deletes", try: b.delete, advice: fmt.Sprintf("Nothing would be cleaned up or erased. Allow s3:DeleteObject, and delete %s yourself.", b.folder)},
		}, report)
	}
}

func (b bucket) probe() objectkey.Location { return b.folder.Join("probe") }

func (b bucket) put(ctx context.Context) error { return b.Put(ctx, b.probe(), probeText) }

func (b bucket) checkClock(ctx context.Context) error {
	info, err := b.Stat(ctx, b.probe())
	return cmp.Or(err, checkClock(info.ModifiedAt))
}

func (b bucket) get(ctx context.Context) error {
	whole, err := b.Get(ctx, b.probe(), 1000)
	part := make([]byte, 6)
	_, partErr := b.Reader(ctx, b.probe()).ReadAt(part, 5)
	return cmp.Or(err, partErr, unless(bytes.Equal(whole, probeText) && bytes.Equal(part, probeText[5:11]), "it gives other bytes back"))
}

func (b bucket) list(ctx context.Context) error {
	for info, err := range b.List(ctx, b.folder, "") {
		if err != nil || info.Key == b.probe().Key {
			return err
		}
	}
	return errors.New("the object is not listed")
}

func (b bucket) putConditionally(ctx context.Context) error {
	refuses, err := b.RefusesOverwrites(ctx, b.folder.Join("conditional"))
	return cmp.Or(err, unless(refuses, "it ignores If-None-Match"))
}

func (b bucket) putInParts(ctx context.Context) error {
	const size = 16<<20 + 1 // two parts
	at := b.folder.Join("parts")
	if err := b.Put(ctx, at, make([]byte, size)); err != nil {
		return err
	}
	info, err := b.Stat(ctx, at)
	return cmp.Or(err, unless(info.Size == size, "the object has %d of its %d bytes", info.Size, size))
}

func (b bucket) putSigned(ctx context.Context) error {
	signed, err := b.PresignCreate(ctx, b.folder.Join("signed"), time.Minute)
	if err != nil {
		return err
	}
	first, err := send(ctx, signed)
	if err := cmp.Or(err, unless(first == http.StatusOK, "it answers %d", first)); err != nil {
		return err
	}
	second, err := send(ctx, signed)
	return cmp.Or(err, unless(second == http.StatusPreconditionFailed || second == http.StatusConflict, "it answers %d to an overwrite", second))
}

func send(ctx context.Context, signed objects.Presigned) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, signed.URL, bytes.NewReader(probeText))
	if err != nil {
		return 0, err
	}
	for name, value := range signed.Headers {
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // the outer error quotes the signature
	}
	return reply.StatusCode, reply.Body.Close()
}

func (b bucket) vend(ctx context.Context) error {
	return b.withKeysFor(ctx, b.folder, func(vended *objects.Store) error {
		_, err := vended.Get(ctx, b.probe(), 1000)
		return err
	})
}

// overreach tries keys for reading an inner folder.
func (b bucket) overreach(ctx context.Context) error {
	tried := false
	err := b.withKeysFor(ctx, b.folder.Join("inner/"), func(vended *objects.Store) error {
		tried = true
		_, read := vended.Get(ctx, b.probe(), 1000)
		return cmp.Or(wantRefusal(read, "keys for one folder read another"),
			wantRefusal(vended.Put(ctx, b.folder.Join("inner/probe"), probeText), "keys for reading can write"))
	})
	if !tried {
		return errSkipped
	}
	return err
}

// wantRefusal passes on any other failure, which proves nothing.
func wantRefusal(err error, otherwise string) error {
	_, refused := errors.AsType[*objects.Refusal](err)
	if refused {
		return nil
	}
	return cmp.Or(err, errors.New(otherwise))
}

func (b bucket) withKeysFor(ctx context.Context, folder objectkey.Location, use func(*objects.Store) error) error {
	keys, err := b.Vend(ctx, objects.Scope{Folder: folder})
	if err != nil {
		return err
	}
	config := b.config
	config.AccessKey, config.SecretKey, config.SessionToken = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
	vended, err := objects.Open(config)
	if err != nil {
		return err
	}
	defer vended.Close()
	return use(vended)
}

func (b bucket) delete(ctx context.Context) error {
	var keys []string
	for _, name := range []string{"probe", "conditional", "parts", "signed", "inner/probe"} {
		keys = append(keys, b.folder.Join(name).Key)
	}
	if err := b.Delete(ctx, b.folder.Bucket, keys); err != nil {
		return err
	}
	_, err := b.Stat(ctx, b.probe())
	return unless(errors.Is(err, fs.ErrNotExist), "the object is still there")
}
