package cleanup

import (
	"context"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/iceberg"
	"github.com/weir/weir/internal/model/objectkey"
)

// clientListing is how far findClientFiles has come.
type clientListing struct {
	// folder indexes iceberg.ClientFolders, and after is the last key that was listed there.
	folder  int
	after   string
	endedAt time.Time
}

// findClientFiles lists the next page of the folders in which the catalog's clients write, and makes orphan files of what they
// have not committed within commitSeconds. Like any, those are condemned before they are deleted.
func (p *pass) findClientFiles(ctx context.Context) (more bool, err error) {
	t, listing := p.t, &p.clients
	if !t.Retention.DeleteFiles || t.Schema == nil || time.Since(listing.endedAt) < max(orphanInterval, t.Retention.CommitSeconds.Duration()/10) {
		return false, nil
	}
	since, err := p.InCatalogSince(ctx, t.ID)
	if err != nil {
		return false, err
	}
	if since.IsZero() {
		listing.endedAt = time.Now()
		return false, nil
	}
	// In a place that a user chose, older objects may be another table's.
	if objectkey.InManagedFolder(t.Location, p.BucketName) {
		since = time.Time{}
	}
	listed, next, err := firstOf(p.Objects.List(ctx, t.Location.Join(iceberg.ClientFolders[listing.folder]), listing.after), stepRows)
	if err != nil {
		return false, err
	}
	var old []string
	before := p.ago(t.Retention.CommitSeconds)
	for _, object := range listed {
		path := strings.TrimPrefix(object.Key, t.Location.Key)
		if object.ModifiedAt.After(since) && object.ModifiedAt.Before(before) && iceberg.IsClientFile(t, path) {
			old = append(old, path)
		}
	}
	if len(old) > 0 {
		found, err := p.DB.RecordClientFiles(ctx, t.ID, old)
		if err != nil {
			return false, err
		}
		p.Metrics.ClientOrphans.Add(float64(found))
	}
	return listing.advance(next), nil
}

// advance reports whether there is more to list.
func (l *clientListing) advance(next string) bool {
	l.after = next
	if next == "" {
		l.folder++
	}
	if l.folder < len(iceberg.ClientFolders) {
		return true
	}
	*l = clientListing{endedAt: time.Now()}
	return false
}
