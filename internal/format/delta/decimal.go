package delta

import (
	"math/big"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/internal/model/packed"
)

// doubleDigits is how many decimal digits come back from a double unchanged.
const doubleDigits = 15

// widenDecimal moves a bound up (1) or down (-1) to one that survives a double, through which Trino reads it.
func widenDecimal(bound jsontext.Value, direction int64) jsontext.Value {
	whole, fraction, _ := strings.Cut(string(bound), ".")
	fraction = strings.TrimRight(fraction, "0")
	digits, _ := new(big.Int).SetString(whole+fraction, 10)
	excess := len(new(big.Int).Abs(digits).String()) - doubleDigits
	if excess <= 0 {
		return bound
	}
	unit := packed.PowerOfTen(excess)
	digits.Quo(digits, unit).Add(digits, big.NewInt(direction)).Mul(digits, unit)
	return jsontext.Value(packed.DecimalText(digits, len(fraction)))
}
