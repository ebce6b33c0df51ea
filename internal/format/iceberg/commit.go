package iceberg

import (
	"encoding/json"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
)

const maxRequestSnapshots = 100

var errBranches = fault.Invalidf("Weir has no branches besides main: to write out of readers' sight, use one of its stages")

var errExpiry = fault.Invalidf("Weir expires snapshots itself: set retention.removedFileSeconds through its own API")

// Commit is a request to change or create a table.
type Commit struct {
	// Creates is set if the table must not exist.
	Creates bool
	// Base is the id of the snapshot that the writer has read, or 0.
	Base int64
	// Replaces is set if the snapshots take the place of all that the table has.
	Replaces bool
	// RollsBackTo is the id of an earlier snapshot that is to be current again, or 0.
	RollsBackTo int64
	// Tags come without any other change.
	Tags []TagChange
	// RetriesAppends is for the caller to set, from the function of that name.
	RetriesAppends bool

	requirements []requirement
	// settings are the updates that have nothing to do with snapshots.
	settings  []update
	snapshots []wireSnapshot
}

type requirement struct {
	Type            string `json:"type"`
	UUID            string `json:"uuid"`
	Ref             string `json:"ref"`
	SnapshotID      int64  `json:"snapshot-id"`
	LastFieldID     int    `json:"last-assigned-field-id"`
	SchemaID        int    `json:"current-schema-id"`
	LastPartitionID int    `json:"last-assigned-partition-id"`
	SpecID          int    `json:"default-spec-id"`
	SortOrderID     int    `json:"default-sort-order-id"`
}

type update struct {
	Action        string            `json:"action"`
	UUID          string            `json:"uuid"`
	FormatVersion int               `json:"format-version"`
	Schema        *ice.Schema       `json:"schema"`
	SchemaID      int               `json:"schema-id"`
	SpecID        int               `json:"spec-id"`
	Spec          spec              `json:"spec"`
	SortOrder     table.SortOrder   `json:"sort-order"`
	SortOrderID   int               `json:"sort-order-id"`
	Location      string            `json:"location"`
	Updates       map[string]string `json:"updates"`
	Removals      []string          `json:"removals"`
	Snapshot      wireSnapshot      `json:"snapshot"`
	MinSnapshots  int64             `json:"min-snapshots-to-keep"`
	MaxAgeMs      int64             `json:"max-snapshot-age-ms"`
	MaxRefAgeMs   int64             `json:"max-ref-age-ms"`
	RefName       string            `json:"ref-name"`
	RefType       string            `json:"type"`
	SnapshotID    int64             `json:"snapshot-id"`

	Statistics          *table.StatisticsFile `json:"statistics"`
	PartitionStatistics *table.StatisticsFile `json:"partition-statistics"`
}

func (r requirement) isOnMain() bool {
	return r.Type == "assert-ref-snapshot-id" && r.Ref == mainBranch
}

// Decode reads the body of a request to the catalog.
func Decode[T any](body []byte, into *T) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fault.Invalidf("the body is not what Iceberg's REST spec describes: %.300v", err)
	}
	return nil
}

// ReadCommit reads a request, and refuses what Weir cannot do to any table.
func ReadCommit(body []byte) (*Commit, error) {
	var request struct {
		Requirements []requirement `json:"requirements"`
		Updates      []update      `json:"updates"`
	}
	if err := Decode(body, &request); err != nil {
		return nil, err
	}
	if len(request.Updates) > table.MaxItems {
		return nil, fault.Invalidf("the commit has more than %d updates: split it", table.MaxItems)
	}
	c := &Commit{requirements: request.Requirements}
	c.Creates = slices.ContainsFunc(c.requirements, func(r requirement) bool { return r.Type == "assert-create" })
	var current int64
	var tagUpdates int
	for _, u := range request.Updates {
		switch u.Action {
		case "add-snapshot":
			c.snapshots = append(c.snapshots, u.Snapshot)
		case "set-snapshot-ref", "remove-snapshot-ref":
			if u.RefName != mainBranch {
				if err := c.readTag(u); err != nil {
					return nil, err
				}
				tagUpdates++
				continue
			}
			if u.MinSnapshots != 0 || u.MaxAgeMs != 0 {
				return nil, errExpiry
			}
			c.Replaces = c.Replaces || u.Action == "remove-snapshot-ref"
			current = u.SnapshotID
		case "remove-snapshots":
			return nil, errExpiry
		default:
			c.settings = append(c.settings, u)
		}
	}
	if tagUpdates > 0 && tagUpdates < len(request.Updates) {
		return nil, fault.Invalidf("tags must be changed in a commit of their own")
	}
	return c, c.checkChain(current)
}

// checkChain wants the snapshots to lead from the one that the writer has read to the one that it makes current.
func (c *Commit) checkChain(current int64) error {
	switch {
	case len(c.snapshots) == 0 && c.Replaces:
		return fault.Invalidf("a table can be replaced only by one with rows: delete its rows, or drop and create it")
	case len(c.snapshots) == 0 && current != 0 && c.HasSettings():
		return fault.Invalidf("a rollback must come alone")
	case len(c.snapshots) == 0:
		return c.readRollback(current)
	case len(c.snapshots) > maxRequestSnapshots:
		return fault.Invalidf("the commit has more than %d snapshots: split it", maxRequestSnapshots)
	case current != c.snapshots[len(c.snapshots)-1].ID:
		return errBranches
	}
	c.Base = max(0, c.snapshots[0].Parent)
	c.Replaces = c.Replaces && c.Base == 0
	otherBase := func(r requirement) bool {
		return !c.Replaces && r.isOnMain() && max(0, r.SnapshotID) != c.Base
	}
	chained := !slices.ContainsFunc(c.requirements, otherBase)
	for i := 1; i < len(c.snapshots); i++ {
		chained = chained && c.snapshots[i].Parent == c.snapshots[i-1].ID
	}
	if !chained {
		return fault.Invalidf("a snapshot does not follow the one before it")
	}
	return nil
}

// HasSnapshots reports whether the request may change the table's files.
func (c *Commit) HasSnapshots() bool { return len(c.snapshots) > 0 }

// HasSettings reports whether the request may change the table's settings.
func (c *Commit) HasSettings() bool { return len(c.settings) > 0 }

// ID is the same for a resend. It is another for a client's next try, which keeps its snapshot's id but has a new list.
func (c *Commit) ID() string {
	var parts []byte
	for _, s := range c.snapshots {
		parts = fmt.Appendf(parts, "%d %d %s\n", s.ID, s.Parent, s.List)
	}
	const digits = 16
	return fmt.Sprintf("iceberg-%d-%s", c.snapshots[len(c.snapshots)-1].ID, ident.Digest(parts)[:digits])
}

func (c *Commit) readRollback(to int64) error {
	if to == 0 {
		return nil
	}
	at := slices.IndexFunc(c.requirements, requirement.isOnMain)
	if at < 0 {
		return fault.Invalidf("a rollback must assert the snapshot that its writer has read")
	}
	// Setting main to where it was read changes nothing, and must not take out later commits.
	if c.requirements[at].SnapshotID != to {
		c.Base, c.RollsBackTo = c.requirements[at].SnapshotID, to
	}
	return nil
}

// RollbackID is the same for a resend, and another once the writer has seen the table change.
func (c *Commit) RollbackID() string {
	return fmt.Sprintf("iceberg-rollback-%d-%d", c.Base, c.RollsBackTo)
}

// Check holds the request's requirements against a table, but for that on main, which is the commit's base version.
func (c *Commit) Check(t *table.Table) error {
	for _, r := range c.requirements {
		holds, broken := true, ""
		switch r.Type {
		case "assert-create":
		case "assert-ref-snapshot-id":
			holds, broken = r.isOnMain() || t.Tag(r.Ref).SnapshotID == max(0, r.SnapshotID), "a tag has changed"
		case "assert-table-uuid":
			holds, broken = r.UUID == UUID(t), "UUID does not match"
		case "assert-last-assigned-field-id":
			holds, broken = r.LastFieldID == t.Schemas.LastFieldID, "last assigned field id changed"
		case "assert-current-schema-id":
			holds, broken = r.SchemaID == t.Schemas.CurrentID, "current schema changed"
		case "assert-last-assigned-partition-id":
			holds, broken = r.LastPartitionID == t.LastSpecFieldID(), "last assigned partition id changed"
		case "assert-default-spec-id":
			holds, broken = r.SpecID == t.SpecID, "default partition spec changed"
		case "assert-default-sort-order-id":
			holds, broken = r.SortOrderID == sortOrderOf(t).ID, "default sort order changed"
		default:
			return fault.Invalidf("the requirement %.60q is not known", r.Type)
		}
		if !holds {
			return fault.Errorf(fault.StaleBase, "Requirement failed: %s: load the table and try again", broken)
		}
	}
	return nil
}
