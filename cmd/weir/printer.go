package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// heldRows bounds the rows that wait to be aligned. Later ones can only widen a column.
const heldRows = 10_000

// printer writes a command's answer: aligned columns for people, or JSON lines for programs.
type printer struct {
	to *bufio.Writer
	// notes takes what is not part of the answer.
	notes  io.Writer
	json   bool
	rows   [][]string
	widths []int
}

func (p *printer) row(cells ...string) error {
	for i, cell := range cells {
		if i == len(p.widths) {
			p.widths = append(p.widths, 0)
		}
		cells[i] = cmp.Or(printable(cell), "-")
		p.widths[i] = max(p.widths[i], utf8.RuneCountInString(cells[i]))
	}
	p.rows = append(p.rows, cells)
	if len(p.rows) == heldRows {
		return p.flush()
	}
	return nil
}

func (p *printer) flush() error {
	for _, cells := range p.rows {
		last := len(cells) - 1
		for i, cell := range cells[:last] {
			fmt.Fprintf(p.to, "%-*s  ", p.widths[i], cell)
		}
		fmt.Fprintln(p.to, cells[last])
	}
	p.rows = nil
	return p.to.Flush()
}

// printOne prints a sentence, or with --json the value that it is about.
func printOne[T any](p *printer, value T, sentence string) error {
	if p.json {
		return json.NewEncoder(p.to).Encode(value)
	}
	_, err := fmt.Fprintln(p.to, sentence)
	return err
}

// columns say how to print a list.
type columns[T any] struct {
	titles []string
	cells  func(T) []string
}

// print prints every item, or a note if there is none.
func (c columns[T]) print(p *printer, items iter.Seq2[T, error], none string) error {
	empty := true
	for item, err := range items {
		if err == nil && empty && !p.json {
			err = p.row(c.titles...)
		}
		if err == nil && p.json {
			err = printOne(p, item, "")
		} else if err == nil {
			err = p.row(c.cells(item)...)
		}
		if err != nil {
			return err
		}
		empty = false
	}
	if empty && !p.json {
		fmt.Fprintln(p.notes, none)
	}
	return nil
}

// printable quotes text that could break a line or steer the terminal.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func counted[T int | int64](n T, noun string) string {
	return english.Plural(int(n), noun, "")
}

func formatBytes(n int64) string { return humanize.Bytes(uint64(n)) }

func formatTime(at time.Time) string { return at.Local().Format(time.DateTime) }
