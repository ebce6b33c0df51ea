package datafile

// Vector names a deletion vector: an object that lists the positions of a file's deleted rows, and never changes. The zero Vector
// stands for none.
type Vector struct {
	// ID is a UUID.
	ID string `json:"id"`
	// Bytes is the size of the bitmap, and Rows counts its positions.
	Bytes int64 `json:"bytes"`
	Rows  int64 `json:"rows"`
}

// LiveRows counts those that are not deleted.
func (f *File) LiveRows() int64 { return f.Rows - f.Vector.Rows }

// Deletion gives a live file another vector. Only an undo gives it one with fewer rows, or none.
type Deletion struct {
	// File is whole, since Delta lists it again.
	File         File  `json:"file"`
	AddedVersion int64 `json:"addedVersion"`
	// Was is the vector that it must have had.
	Was Vector `json:"was,omitzero"`
}

// DeleteFile is one of Iceberg's, which a client has written.
type DeleteFile struct {
	File
	// EqualityIDs are the columns whose values it lists. Without any, it lists positions.
	EqualityIDs []int
}
