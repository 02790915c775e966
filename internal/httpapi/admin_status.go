package httpapi

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/jobs"
)

const maxPoints = 2000

func (a *api) showStatus(x exchange) *jobs.Error { return x.answer(a.Status(x.r.Context())) }

func (a *api) showSeries(x exchange) *jobs.Error {
	span, refusal := spanOf(time.Now(), x.r.URL.Query())
	if refusal != nil {
		return refusal
	}
	return x.answer(a.Series(x.r.Context(), span))
}

func spanOf(now time.Time, query url.Values) (status.Span, *jobs.Error) {
	span := status.Span{To: jobs.At(now), Account: query.Get("account")}
	var err error
	if span.Points, err = strconv.Atoi(cmp.Or(query.Get("points"), "300")); err != nil || span.Points < 2 || span.Points > maxPoints {
		return span, jobs.Errorf(jobs.CodeInvalidRequest, "points must be a number from 2 to %d", maxPoints)
	}
	var length config.Duration
	if err := length.UnmarshalText([]byte(cmp.Or(query.Get("range"), "15m"))); err != nil || length <= 0 || (query.Has("range") && query.Has("from")) {
		return span, jobs.Errorf(jobs.CodeInvalidRequest, "give either range, a duration such as 15m, or from")
	}
	read := func(name string, into *jobs.Time) bool {
		return !query.Has(name) || into.UnmarshalText([]byte(query.Get(name))) == nil
	}
	ok := read("to", &span.To)
	span.From = jobs.At(span.To.Time().Add(-time.Duration(length)))
	if !ok || !read("from", &span.From) {
		return span, jobs.Errorf(jobs.CodeInvalidRequest, "from and to must be times such as 2030-01-31T09:00:00Z, with any + written as %%2B")
	}
	if span.From >= span.To || span.To.Time().Sub(span.From.Time()) > 24*time.Hour {
		return span, jobs.Errorf(jobs.CodeInvalidRequest, "the range must end after it begins, and be at most 24h long, which is all that is kept")
	}
	return span, nil
}
