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

// rawIn returns the line that an object keeps because it was no JSON, if any.
func rawIn(members map[string]jsontext.Value) []byte {
	raw, _ := jsontext.AppendUnquote(nil, members[rows.RawField]) // what is no string has no line
	return raw
}

func (c *condition) inRescued(text []byte) bool {
	var members map[string]jsontext.Value
	if json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true)) != nil {
		return c.inText(text)
	}
	return slices.ContainsFunc(c.paths, func(path []string) bool { return c.inMembers(members, path) }) || c.inText(rawIn(members))
}

// inMembers finds a value that was rescued by itself, or with structs and arrays around it.
func (c *condition) inMembers(members map[string]jsontext.Value, path []string) bool {
	for name, value := range members {
		for end := 1; end <= len(path); end++ {
			if strings.EqualFold(name, strings.Join(path[:end], ".")) && c.inValue(value, path[end:]) {
				return true
			}
		}
	}
	return false
}

func (c *condition) inValue(value jsontext.Value, path []string) bool {
	var items []jsontext.Value
	var members map[string]jsontext.Value
	switch {
	case value.Kind() == '[' && json.Unmarshal(value, &items, jsontext.AllowDuplicateNames(true)) == nil:
		return slices.ContainsFunc(items, func(item jsontext.Value) bool { return c.inValue(item, path) })
	case len(path) == 0:
		return c.has(value)
	}
	return json.Unmarshal(value, &members, jsontext.AllowDuplicateNames(true)) == nil && c.inMembers(members, path)
}

func (f *Filter) inEvent(text []byte) bool {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(text, &members, jsontext.AllowDuplicateNames(true)) // it may be broken
	return !slices.ContainsFunc(f.conditions, func(c *condition) bool { return !c.inText(text) && !c.inText(rawIn(members)) })
}

// Cut returns a dead letter's body without the events that match. Each of those is a JSON value, or else a line.
func (f *Filter) Cut(body string) string {
	var kept [][]byte
	cut := false
	for rest := bytes.TrimSpace([]byte(body)); len(rest) > 0; {
		event, err := jsontext.NewDecoder(bytes.NewBuffer(rest), jsontext.AllowDuplicateNames(true)).ReadValue()
		if err != nil || event.Kind() != '{' {
			event, _, _ = bytes.Cut(rest, []byte("\n"))
		}
		if f.inEvent(event) {
			cut = true
		} else {
			kept = append(kept, event)
		}
		rest = bytes.TrimSpace(rest[len(event):])
	}
	if !cut {
		return body
	}
	return string(bytes.Join(kept, []byte("\n")))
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
