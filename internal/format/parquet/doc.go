// Package parquet is what reading, writing and merging Parquet files share: a file's schema, batches of its columns, and
// its statistics.
//
// A schema is reduced to a tree of structs, lists, maps and leaves, whatever layout its writer chose. Each leaf column
// moves in batches of levels and physical values.
//
// What must hold, here and in the packages below:
//   - A value is carried over exactly, or its file is refused.
//   - Only a fault of the file itself is a [BadInputError], since callers quarantine such files.
//   - Memory depends on the width of the rows and the size of the pages, not on the number of rows or files. Footers, pages
//     and rows have limits, which are checked before the library allocates.
package parquet
