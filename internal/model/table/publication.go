package table

import "time"

// Publication is one publisher's row for a table, read together with the table.
type Publication struct {
	Table   *Table
	Deleted bool
	// Drained is set for a deleted table of which nothing more is to be published.
	Drained bool
	// Released is set for a deleted table that is handed over to other writers.
	Released bool
	// Revision is 0, and State nil, until the first save.
	Revision int64
	State    []byte
	// Holder is empty once the hold has run out.
	Holder string
	Now    time.Time
}

// PublicationLease is a replica's claim to work on a publication. It is granted only while the row is at Revision.
type PublicationLease struct {
	TableID, Name string
	Revision      int64
	Holder        string
	For           time.Duration
}
