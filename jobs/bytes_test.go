package jobs

import (
	"bytes"
	"testing"

	"github.com/weir/weir/internal/wire"
)

func FuzzBytesAgreeWithTheLibrary(f *testing.F) {
	for _, size := range []int{0, 23, 24, 255, 256, 65535, 65536} {
		f.Add(Body{Request: bytes.Repeat([]byte{7}, size), Retrieved: []string{"after"}}.Encode())
	}
	f.Add(Body{}.Encode())
	f.Fuzz(func(t *testing.T, record []byte) {
		var copied struct {
			Request []byte `cbor:"1,keyasint"`
		}
		body, err := DecodeBody(record)
		if err == nil && (wire.Decode(record, &copied) != nil || !bytes.Equal(body.Request, copied.Request)) {
			t.Errorf("read %x, and the library %x", body.Request, copied.Request)
		}
		if again, err := DecodeBody(Body{Request: record}.Encode()); err != nil || !bytes.Equal(again.Request, record) {
			t.Errorf("%x came back as %x, %v", record, again.Request, err)
		}
	})
}
