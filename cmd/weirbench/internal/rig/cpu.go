package rig

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/dev/localstack"
)

// CPU is the processor time of each of Spenders, in seconds. It is NaN except on Linux.
type CPU [len(Spenders)]float64

// Spenders are all that share the machine in a run.
var Spenders = [...]string{"server", "Postgres", "Redis", "object store", "clients"}

// Spend calls work, and returns the processor time that it cost.
func (r *Rig) Spend(server *localstack.Process, work func() error) (spent CPU, err error) {
	read := func() CPU {
		return CPU{familySeconds(server.PID()), familySeconds(r.Stack.Postgres.PID()), familySeconds(r.Stack.Redis.PID()),
			familySeconds(r.Stack.S3.PID()), seconds(os.Getpid(), false)}
	}
	before := read()
	err = work()
	for i, after := range read() {
		spent[i] = after - before[i]
	}
	return spent, err
}

// familySeconds counts a process with its children, such as Postgres's backends.
func familySeconds(pid int) float64 {
	total := seconds(pid, true)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", pid)) // where this is missing, total is NaN
	for word := range strings.FieldsSeq(string(children)) {
		child, _ := strconv.Atoi(word)
		own := seconds(child, false)
		if !math.IsNaN(own) {
			total += own
		}
	}
	return total
}

func seconds(pid int, withEndedChildren bool) float64 {
	const firstTime, ticksPerSecond = 11, 100
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system, childUser, childSystem float64
	if _, err := fmt.Sscan(strings.Join(fields[min(firstTime, len(fields)):], " "), &user, &system, &childUser, &childSystem); err != nil {
		return math.NaN()
	}
	if withEndedChildren {
		user += childUser
		system += childSystem
	}
	return (user + system) / ticksPerSecond
}
