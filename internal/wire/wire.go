// Package wire reads the CBOR that Weir writes for itself.
package wire

import (
	"math"

	"github.com/fxamacker/cbor/v2"
)

// mode reads back whatever could be written. The library's default would refuse a large map, and text
// that is not UTF-8, such as a header in Latin-1 or a provider's error.
var mode, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()

// Decode reads data into v.
func Decode[T any](data []byte, v *T) error { return mode.Unmarshal(data, v) }
