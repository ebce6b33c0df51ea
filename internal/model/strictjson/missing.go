package strictjson

import "math"

// Missing stands for a number that a request left out.
const Missing = math.MinInt64

// OrMissing gives Missing for nil.
func OrMissing(number *int64) int64 {
	if number == nil {
		return Missing
	}
	return *number
}
