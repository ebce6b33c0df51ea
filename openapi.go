// Package weir embeds the description of Weir's API, which only a file in this folder can. It is not offered to other
// programs: they use package api.
package weir

import _ "embed"

// OpenAPI is openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
