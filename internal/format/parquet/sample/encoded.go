package sample

import _ "embed"

// EncodedScript is a Python program that needs pyarrow and Polars. Given a folder and the rows of a file, it writes a
// subfolder of files for each way of encoding that a careless merge would undo.
//
//go:embed encoded.py
var EncodedScript string
