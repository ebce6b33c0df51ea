package main

import _ "embed"

//go:embed python/rows.py
var rowsScript string

//go:embed python/frames.py
var framesScript string

//go:embed python/upserts.py
var upsertsScript string

//go:embed java/Upserts.java
var flinkProgram string

//go:embed java/Catalogs.java
var catalogsProgram string

// Each of these runs after commonScript, and uses its names.
var (
	//go:embed python/common.py
	commonScript string
	//go:embed python/iceberg_append.py
	icebergAppendScript string
	//go:embed python/delta_append.py
	deltaAppendScript string
	//go:embed python/delta_open.py
	deltaOpenScript string
	//go:embed python/duckdb_copy.py
	duckDBCopyScript string
)
