package datafile

import "strings"

// Traits say how far a file can be read without the table's help. A file that Weir has neither written nor checked has none.
type Traits uint8

// A file with HasIDs has the table's field ids, and one with HasPartitionColumns the columns that its partition gives too.
const (
	HasIDs Traits = 1 << iota
	HasPartitionColumns

	AllTraits = HasIDs | HasPartitionColumns
)

// String names what the traits stand for, in a message.
func (t Traits) String() string {
	var names []string
	if t&HasIDs != 0 {
		names = append(names, "the table's field ids")
	}
	if t&HasPartitionColumns != 0 {
		names = append(names, "the partition columns inside")
	}
	return strings.Join(names, " or ")
}
