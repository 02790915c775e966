package status

import (
	"testing"
	"time"
)

func TestATallyStartsAgainEachDayAndMonth(t *testing.T) {
	day := func(month time.Month, n int) time.Time { return time.Date(2030, month, n, 23, 59, 0, 0, time.UTC) }
	check := func(tally Tally, at time.Time, today, month int64) {
		t.Helper()
		if d, m := tally.At(at); d.Calls != today || m.Calls != month {
			t.Errorf("on %s got %d and %d, want %d and %d", at, d.Calls, m.Calls, today, month)
		}
	}
	var earlier, later Tally
	earlier.Add(day(1, 1), Spend{Calls: 1})
	earlier.Add(day(1, 30), Spend{Calls: 2})
	check(earlier, day(1, 30), 2, 3)
	check(earlier, day(1, 31), 0, 3)
	check(earlier, day(2, 1), 0, 0)
	later.Add(day(1, 31), Spend{Calls: 4})
	later.Merge(earlier)
	check(later, day(1, 31), 4, 7)
}
