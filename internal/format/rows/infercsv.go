package rows

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/model/packed"
)

func (in *Inference) addCSV(d *decoder, input string) (Locales, error) {
	h, text, err := d.openCSV()
	if err != nil || h.cells == nil {
		return nil, err
	}
	if len(h.titles) > 0 {
		in.notes = append(in.notes, fmt.Sprintf("Took line %d of %s for its header, and left out the title above it: %s.",
			h.line, input, quoted(strings.Join(h.titles[0].names(), string(h.delimiter)))))
	}
	columns, err := in.csvColumns(h.names(), d.IgnoreUnknown)
	if err != nil {
		return nil, err
	}
	err = in.addText(d, text, func(in *Inference, d *decoder, text io.Reader) error { return in.addRecords(d, h, text, input) })
	return settleLocales(columns, input), err
}

func (in *Inference) addRecords(d *decoder, h header, text io.Reader, input string) error {
	columns, err := in.csvColumns(h.names(), d.IgnoreUnknown)
	if err != nil {
		return err
	}
	return d.eachRecord(h, text, func(cells []string) error {
		for i, cell := range cells {
			column := columns[i]
			if column == nil || column.census.isSurelyText() || isBlank(cell) {
				continue
			}
			l := lookOfCell(cell, d.Delimiter)
			at := place{input, d.rows + 1, d.line}
			column.vote.see(cell, l, at)
			column.census.add(l, cell, at)
		}
		d.countRow()
		return nil
	})
}

// csvColumns has nil for a column whose cells need no look.
func (in *Inference) csvColumns(names []string, ignoreUnknown bool) ([]*guess, error) {
	isUntypedValue := func(name string) bool {
		_, typed := in.Types[strings.ToLower(name)]
		return !typed && isValue(name)
	}
	if in.known == nil && slices.ContainsFunc(names, isUntypedValue) {
		return nil, &Problem{Reason: fmt.Sprintf("%s looks like values: %s. If a number or a date is a column's name, give that column's type",
			quoted(strings.Join(names, ",")), headerAdvice)}
	}
	columns := make([]*guess, len(names))
	for i, name := range names {
		if ignoreUnknown && in.root.byName[strings.ToLower(name)] == nil {
			continue
		}
		if name == "" {
			return nil, noName(i)
		}
		column, err := in.part(in.root, name)
		if err != nil {
			return nil, err
		}
		if !column.settled || takesLocale(&member{Field: packed.NewField(column.Field, name)}) {
			columns[i] = column
		}
	}
	return columns, nil
}

// settleLocales ends an input's votes.
func settleLocales(columns []*guess, input string) Locales {
	chosen := Locales{}
	for _, column := range columns {
		if column == nil {
			continue
		}
		locale, looks := column.vote.result()
		column.seen |= looks
		example := column.vote.example
		column.mixed = cmp.Or(column.mixed, column.vote.whyNone())
		column.vote = localeVote{}
		if locale == nil {
			if column.example == "" && example != "" {
				column.example = quoted(example)
			}
			continue
		}
		chosen[strings.ToLower(column.Name)] = locale
		if column.reading == "" && locale.standardize(example) != example {
			column.reading = fmt.Sprintf("Read values such as %s in column %q of %s as %s.", quoted(example), column.path, input, locale.standardize(example))
		}
	}
	return chosen
}
