package rawjson

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"
)

func FuzzMembersAgreeWithGJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : 1 , "b":[{"c":"}"}] }`, `{"q\"\\":"\\\",\\\\","n":null,"o":{"p":[1,2]},"":""}`,
		`{"a":"unfinished`, `{"a":}`, `[{"a":1}]`, `"{\"a\":1}"`, `{,:}`, `}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src string) {
		var got, want []string
		for key, value := range Members(src) {
			if got = append(got, key.Str, value.Raw); value.IsObject() && src[value.Index:][:len(value.Raw)] != value.Raw {
				t.Fatalf("%q is not at %d", value.Raw, value.Index)
			}
		}
		if whole := gjson.Parse(src); whole.IsObject() {
			for key, value := range whole.All() {
				want = append(want, key.Str, value.Raw)
			}
		}
		if gjson.Valid(src) && !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
