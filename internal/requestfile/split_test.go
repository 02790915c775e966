package requestfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestLongLinesAreCutAndTheRestIsRead(t *testing.T) {
	const limit = 2 * bufferBytes
	text := strings.Repeat("a", limit) + "\n" + strings.Repeat("b", 5*limit) + "\nc"
	var got []string
	err := Split(strings.NewReader(text), limit, func(l Raw) error {
		got = append(got, fmt.Sprint(l.Number, l.Offset, l.Cut, l.Torn, len(l.Text) <= limit+bufferBytes))
		return nil
	})
	want := fmt.Sprintf("[1 0 false false true 2 %d true false true 3 %d false true true]", limit+1, 6*limit+2)
	if err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
