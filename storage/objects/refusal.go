package objects

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/weir/weir/internal/model/objectkey"
)

// Refusal is an answer of the store that says no.
type Refusal struct {
	At            objectkey.Location
	Code, Message string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("the object store refused %q: %s (%s)", r.At, r.Message, r.Code)
}

// Is makes a name that the store cannot hold a missing object, since nothing can be stored under it.
func (r *Refusal) Is(target error) bool {
	return target == fs.ErrNotExist && slices.Contains([]string{"XMinioInvalidObjectName", "KeyTooLongError"}, r.Code)
}

// Refusals are the objects that a deletion has had to leave. All its others are gone.
type Refusals []*Refusal

func (r Refusals) Error() string {
	if len(r) == 1 {
		return r[0].Error()
	}
	return fmt.Sprintf("%v, and %d more", r[0], len(r)-1)
}
