package packed

import "math/big"

// PowerOfTen is ten to the power of n.
func PowerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// DecimalText puts the point into a decimal's digits.
func DecimalText(digits *big.Int, scale int) string {
	return new(big.Rat).SetFrac(digits, PowerOfTen(scale)).FloatString(scale)
}

// SignedInteger reads a number in big-endian two's complement.
func SignedInteger(number []byte) *big.Int {
	n := new(big.Int).SetBytes(number)
	if len(number) > 0 && number[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(number))))
	}
	return n
}

// TwosComplement is the inverse of SignedInteger, for a number that fits in length bytes.
func TwosComplement(n *big.Int, length int) []byte {
	return new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*length))).FillBytes(make([]byte, length))
}
