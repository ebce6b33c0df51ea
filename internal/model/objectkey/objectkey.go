// Package objectkey says where Weir keeps things in the server's bucket.
package objectkey

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
)

const (
	ownFolder        = "_weir/"
	tablesFolder     = "tables/"
	namespacesFolder = "namespaces/"

	timeDigits, epochDigits, randomDigits = 16, 4, 12
)

// Probe is the object with which a replica tests the store at start.
const Probe = ownFolder + "probe"

// OutputName is what weir compactor calls its outputs, under an attempt's prefix. They count from 0.
func OutputName(n int) string { return strconv.Itoa(n) + ".parquet" }

// RowFile names a file that Weir writes for rows.
func RowFile(tableID, unique string) string { return RowFilePrefix(tableID) + unique + ".parquet" }

// RowFilePrefix starts the name of every RowFile.
func RowFilePrefix(tableID string) string { return "r-" + tableID + "-" }

// IsRowFile reports whether a path is that of a RowFile.
func IsRowFile(tableID, path string) bool { return strings.Contains(path, RowFilePrefix(tableID)) }

// DefaultLocation is where a table lives unless it is told otherwise.
func DefaultLocation(bucket, folder string) Location {
	return Location{Bucket: bucket, Key: tablesFolder + folder + "/"}
}

// DefaultOf returns the name whose DefaultLocation this is, or "".
func DefaultOf(at Location, bucket string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(at.Key, tablesFolder), "/")
	if at != DefaultLocation(bucket, name) {
		return ""
	}
	return name
}

// NamespaceLocation is where Iceberg's clients put the tables of a namespace, if they choose the place.
func NamespaceLocation(bucket, namespace string) Location {
	return Location{Bucket: bucket, Key: namespacesFolder + namespace + "/"}
}

// InNamespaceLocation reports whether a URL lies below any NamespaceLocation.
func InNamespaceLocation(bucket, url string) bool {
	rest, ok := strings.CutPrefix(url, Location{Bucket: bucket, Key: namespacesFolder}.String())
	return ok && strings.Contains(strings.TrimSuffix(rest, "/"), "/")
}

// InManagedFolder reports whether a location is one of those that Weir hands out, which hold nothing but their table.
func InManagedFolder(at Location, bucket string) bool {
	return at.Bucket == bucket && strings.HasPrefix(at.Key, tablesFolder) || InNamespaceLocation(bucket, at.String())
}

// IsOwnFolder reports whether a location is one that Iceberg's clients choose for a table: its name, and perhaps a random
// suffix, in its namespace's.
func IsOwnFolder(at Location, bucket, tableName string) bool {
	const minSuffixDigits = 12
	namespace, base := ident.SplitName(tableName)
	rest, named := strings.CutPrefix(at.String(), NamespaceLocation(bucket, namespace).Join(base).String())
	suffix, dashed := strings.CutPrefix(strings.TrimSuffix(rest, "/"), "-")
	return named && (rest == "/" || dashed && len(suffix) >= minSuffixDigits && strings.Trim(suffix, "0123456789abcdef") == "")
}

// CheckLocation refuses a location that overlaps the folders that Weir manages in the server's bucket.
func CheckLocation(at Location, bucket string) error {
	if at.Bucket == bucket && (strings.HasPrefix(at.Key, ownFolder) || strings.HasPrefix(tablesFolder, at.Key)) {
		return fault.Errorf(fault.LocationInUse, "location %q overlaps %s or %s, which Weir manages", at, ownFolder, tablesFolder)
	}
	return nil
}

// Records is the folder of all that Weir keeps for a table.
func Records(tableID string) string { return ownFolder + tableID + "/" }

// Transactions is the folder of a table's transaction objects.
func Transactions(tableID string) string { return Records(tableID) + "transactions/" }

// Checkpoints is the folder of a table's checkpoints.
func Checkpoints(tableID string) string { return Records(tableID) + "snapshots/" }

// Stages is the folder of the checkpoints of all a table's stages.
func Stages(tableID string) string { return Records(tableID) + "stages/" }

// Stage is the folder of a stage's checkpoints.
func Stage(tableID, stageID string) string { return Stages(tableID) + stageID + "/" }

// NewTransaction gives a transaction object a name that was never used. The name records when its batch was read, which
// the commit operation holds against the table's fence.
func NewTransaction(tableID string, read ReadMark) (id, key string) {
	id = fmt.Sprintf("w-%0*d-%0*x%s", timeDigits, read.At.UnixMicro(), epochDigits, read.Epoch, ident.RandomHex(randomDigits))
	return id, Transactions(tableID) + id + ".json"
}

// ReadMarkOf returns the mark in a key that NewTransaction made, or false for any other key.
func ReadMarkOf(tableID, key string) (read ReadMark, ok bool) {
	name, ours := strings.CutPrefix(key, Transactions(tableID)+"w-")
	digits, rest, _ := strings.Cut(name, "-")
	if !ours || len(digits) != timeDigits || len(rest) != epochDigits+randomDigits+len(".json") {
		return read, false
	}
	micros, timeErr := strconv.ParseInt(digits, 10, 64)
	epoch, epochErr := strconv.ParseUint(rest[:epochDigits], 16, 16)
	return ReadMark{At: time.UnixMicro(micros), Epoch: uint16(epoch)}, timeErr == nil && epochErr == nil
}

// Shared is the folder of the transaction objects that hold the batches of several tables.
const Shared = ownFolder + "shared/"

// RowsObjects is the folder in which a table's packed rows wait to become files.
func RowsObjects(tableID string) string { return Records(tableID) + "rows/" }

// Damaged is the folder of DamagedRows.
func Damaged(tableID string) string { return Records(tableID) + "damaged/" }

// DamagedRows is where a copy of a version's rows object is kept if its checksum is wrong.
func DamagedRows(tableID string, version int64) string {
	return Damaged(tableID) + strconv.FormatInt(version, 10) + ".rows"
}

// SharedRows is the folder of the rows objects that belong to those in Shared.
const SharedRows = ownFolder + "shared-rows/"

// RowsBeside names the rows object of a transaction object.
func RowsBeside(transactionKey string) string {
	return toRowsKey.Replace(transactionKey)
}

var toRowsKey = strings.NewReplacer(Shared, SharedRows, "/transactions/", "/rows/", ".jsonl", ".rows", ".json", ".rows")

// TransactionBeside is the reverse of RowsBeside, for a table's own objects.
func TransactionBeside(rowsKey string) string {
	return strings.Replace(strings.TrimSuffix(rowsKey, ".rows"), "/rows/", "/transactions/", 1) + ".json"
}

// NewShared gives an object in Shared a name that was never used, in a generation of their fence.
func NewShared(generation int64) string {
	return fmt.Sprintf("%s%012d-%s.jsonl", Shared, generation, ident.RandomHex(2*randomDigits))
}

// SharedGeneration returns the one in a key that NewShared made or in that of its rows, or false for any other key.
func SharedGeneration(key string) (generation int64, ok bool) {
	_, err := fmt.Sscanf(path.Base(key), "%d-", &generation)
	return generation, err == nil && (strings.HasPrefix(key, Shared) || strings.HasPrefix(key, SharedRows))
}

// Closed reports whether no entry may come to point into the objects of a generation. The one before the current is still
// open, for the flushes that were under way when that began.
func Closed(generation, current int64) bool { return generation < current-1 }

// AppenderFolder is the one below a table's location into which an appender's keys may put. Hadoop's paths take no colon.
func AppenderFolder(tokenName string) string {
	return "appenders/" + strings.ReplaceAll(tokenName, ":", "~") + "/"
}

// ReadMark says when a batch was read, at the earliest: by Postgres's clock, and by the table's FenceEpoch.
type ReadMark struct {
	At    time.Time
	Epoch uint16
}
