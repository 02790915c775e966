package run

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
)

// key identifies a line by what it asks, wherever in the file it stands.
type key [12]byte

// keyOf hashes data. Labels keep apart the kinds of thing that are hashed.
func keyOf(label string, data []byte) key {
	h := sha256.New()
	h.Write([]byte(strconv.Itoa(len(label)) + ":" + label))
	h.Write(data)
	return key(h.Sum(nil))
}

// repeat is the key of a line that has n identical lines before it.
func (k key) repeat(n uint32) key { return keyOf("repeat "+strconv.Itoa(int(n)), k[:]) }

func (k key) String() string { return hex.EncodeToString(k[:]) }

func (k key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

func (k *key) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(k)) {
		return errors.New("a key has 24 hex digits")
	}
	_, err := hex.Decode(k[:], text)
	return err
}
