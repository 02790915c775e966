package jobs

import "errors"

// Bytes is a body or an answer inside a CBOR record. It is nearly all of the record, so once decoded it
// shares the record's memory instead of copying it: whoever decodes one must not use that memory again.
type Bytes []byte

// UnmarshalCBOR takes a byte string of definite length, or null. The decoder has checked the length.
func (b *Bytes) UnmarshalCBOR(item []byte) error {
	const null, byteString, lengthFollows = 0xf6, 0x40, 0x58
	switch head := item[0]; {
	case head == null:
		*b = nil
	case head >= byteString && head < lengthFollows:
		*b = item[1:len(item):len(item)]
	case head >= lengthFollows && head < lengthFollows+4:
		*b = item[1+1<<(head-lengthFollows) : len(item) : len(item)]
	default:
		return errors.New("not a byte string")
	}
	return nil
}
