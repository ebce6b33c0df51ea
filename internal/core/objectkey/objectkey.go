// Package objectkey says where Weir keeps things in the server's bucket. It is not offered to other programs.
package objectkey

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/core/fault"
	"github.com/weir/weir/internal/core/table"
)

const (
	ownFolder    = "_weir/"
	tablesFolder = "tables/"

	timeDigits, randomDigits = 16, 16
)

// DefaultLocation is where a table lives unless it is told otherwise.
func DefaultLocation(bucket, folder string) table.Location {
	return table.Location{Bucket: bucket, Key: tablesFolder + folder + "/"}
}

// CheckLocation refuses a location that overlaps the folders that Weir manages in the server's bucket.
func CheckLocation(at table.Location, bucket string) error {
	if at.Bucket == bucket && (strings.HasPrefix(at.Key, ownFolder) || strings.HasPrefix(tablesFolder, at.Key)) {
		return fault.Errorf(fault.LocationInUse, "location %q overlaps %s or %s, which Weir manages", at, ownFolder, tablesFolder)
	}
	return nil
}

// Records is the folder of all that Weir keeps for a table.
func Records(tableID string) string { return ownFolder + tableID + "/" }

// Transactions is the folder of a table's transaction objects.
func Transactions(tableID string) string { return Records(tableID) + "transactions/" }

// Snapshots is the folder of a table's snapshots.
func Snapshots(tableID string) string { return Records(tableID) + "snapshots/" }

// Stage is the folder of a stage's snapshots.
func Stage(tableID, stageID string) string { return Records(tableID) + "stages/" + stageID + "/" }

// NewTransaction makes a unique id and key for a transaction object. They record readAt, a time on Postgres's clock
// from before the batch was read, which the commit operation compares with the table's fence.
func NewTransaction(tableID string, readAt time.Time) (id, key string) {
	id = fmt.Sprintf("w-%d-%s", readAt.UnixMicro(), table.RandomHex(randomDigits))
	return id, Transactions(tableID) + id + ".json"
}

// ReadAt returns the time in a key that NewTransaction made, or false for any other key.
func ReadAt(tableID, key string) (readAt time.Time, ok bool) {
	name, ours := strings.CutPrefix(key, Transactions(tableID)+"w-")
	digits, rest, _ := strings.Cut(name, "-")
	micros, err := strconv.ParseInt(digits, 10, 64)
	return time.UnixMicro(micros), ours && err == nil && len(digits) == timeDigits && len(rest) == randomDigits+len(".json")
}
