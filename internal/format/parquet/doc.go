// Package parquet inspects and merges Parquet files, and converts between them and packed rows.
//
// A merge never assembles rows. A file's schema is reduced to a tree of structs, lists, maps and leaves, whatever its
// writer's spelling, and each leaf column moves in batches of levels and physical values. Fitting a file to the
// output is then a table lookup for each definition level and a conversion for each value.
//
// What must hold:
//   - A value is carried over exactly, or its file is refused.
//   - Only a fault of the file itself is a [BadInputError], since callers quarantine such files.
//   - Memory depends on the width of the rows and the size of the pages, not on the number of rows or files. Footers, pages
//     and rows have limits, which are checked before the library allocates.
package parquet
