package rowfilter

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/format/rows"
	"github.com/weir/weir/internal/model/packed"
	"github.com/weir/weir/internal/model/schema"
)

// rawMember has, in the column of rescued values, a line that was no JSON object.
const rawMember = "_raw"

// memberPattern captures the content of a string, which a cut may have left open, or else a number or a word.
func memberPattern(name, firstName string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)"(?:` + regexp.QuoteMeta(name) + `|` + regexp.QuoteMeta(firstName) + `)"\s*:\s*(?:"((?:[^"\\]|\\.)*)|([\w.+-]+))`)
}

func (c *condition) has(value jsontext.Value) bool {
	parsed, ok := rows.ParseAsSent(c.leaf, value)
	return ok && c.values[string(parsed)]
}

// inText goes by the field's own name, at any depth, since the text may be broken.
func (c *condition) inText(text []byte) bool {
	return slices.ContainsFunc(c.member.FindAllSubmatch(text, -1), func(match [][]byte) bool {
		value := jsontext.Value(slices.Concat([]byte(`"`), match[1], match[2], []byte(`"`)))
		return value.IsValid() && c.has(value)
	})
}

func (c *condition) inRescued(text []byte) bool {
	var members map[string]jsontext.Value
	if json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true)) != nil {
		return c.inText(text)
	}
	var raw string
	return c.inMembers(members, namesOf(c.path)) || json.Unmarshal(members[rawMember], &raw) == nil && c.inText([]byte(raw))
}

// inMembers finds a value that was rescued by itself, or with a struct around it.
func (c *condition) inMembers(members map[string]jsontext.Value, path []string) bool {
	for name, value := range members {
		for end := 1; end <= len(path); end++ {
			if !strings.EqualFold(name, strings.Join(path[:end], ".")) {
				continue
			}
			var inner map[string]jsontext.Value
			if end == len(path) && c.has(value) || end < len(path) && json.Unmarshal(value, &inner) == nil && c.inMembers(inner, path[end:]) {
				return true
			}
		}
	}
	return false
}

func (f *Filter) inText(text []byte) bool {
	return !slices.ContainsFunc(f.conditions, func(c *condition) bool { return !c.inText(text) })
}

// Cut returns a dead letter's body without the events that match. It has one event, or one a line.
func (f *Filter) Cut(body string) string {
	text := []byte(body)
	switch {
	case !f.inText(text):
		return body
	case jsontext.Value(text).IsValid():
		return ""
	}
	return string(bytes.TrimSpace(bytes.Join(slices.DeleteFunc(bytes.Split(text, []byte("\n")), f.inText), []byte("\n"))))
}

// MayBeIn reports whether packed rows have the bytes of a value for each condition, as a value or within rescued text.
func (f *Filter) MayBeIn(packedRows []byte) bool {
	return !slices.ContainsFunc(f.conditions, func(c *condition) bool {
		for value := range c.values {
			if bytes.Contains(packedRows, []byte(value)) || bytes.Contains(packedRows, c.asText(packed.Value(value))) {
				return false
			}
		}
		return true
	})
}

func (c *condition) asText(value packed.Value) []byte {
	if c.leaf.Type.Kind == schema.String {
		return value.Bytes()
	}
	return bytes.Trim(rows.AppendJSON(nil, &value, c.leaf), `"`)
}
