package sim

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

func (s *Server) headerMode(c *call) Headers {
	if c.fault.Kind == BadHeaders {
		return cmp.Or(c.fault.Headers, HeadersUnknown)
	}
	return s.cfg.Headers
}

func ceilTo(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }

func wholeSeconds(d time.Duration) string { return itoa(int(ceilTo(d, time.Second) / time.Second)) }

// limitHeaders adds the vendor's rate-limit headers, as of the call's arrival.
func (x *exchange) limitHeaders(h http.Header) {
	mode, of := x.headerMode(&x.call), x.gauge.of
	bogus := mode == HeadersUnknown || mode == HeadersZero
	if mode == HeadersOff || !bogus && of == [limitKinds]reading{} {
		return
	}
	// show sends a reading under names that differ in their middle word.
	show := func(before, after string, r reading, reset func(time.Duration) string) {
		switch {
		case mode == HeadersUnknown:
			r = reading{limit: -1, remaining: -1}
		case mode == HeadersZero:
			r = reading{}
		case r.limit == 0:
			return
		}
		h[before+"Limit"+after] = []string{itoa(r.limit)}
		h[before+"Remaining"+after] = []string{itoa(r.remaining)}
		if reset != nil && bogus {
			h[before+"Reset"+after] = []string{"0"}
		} else if reset != nil {
			h[before+"Reset"+after] = []string{reset(r.reset)}
		}
	}
	const common = "X-Ratelimit-"
	duration := func(d time.Duration) string { return ceilTo(d, time.Millisecond).String() }
	switch x.cfg.Type {
	case OpenAI, Compatible:
		show(common, "-Requests", cmp.Or(of[rpm], of[rpd]), duration)
		show(common, "-Tokens", cmp.Or(of[tpm], of[tpd]), duration)
	case Groq:
		show(common, "-Requests", of[rpd], duration)
		show(common, "-Tokens", of[tpm], duration)
	case Azure:
		for name, r := range map[string]reading{"-Requests": of[rpm], "-Tokens": of[tpm]} {
			if show(common, name, r, wholeSeconds); r.limit > 0 {
				h[common+"Renewalperiod"+name] = []string{"60"}
			}
		}
	case Mistral:
		show(common, "-Req-Minute", of[rpm], nil)
		show(common, "-Tokens-Minute", of[tpm], nil)
		if x.quota != nil {
			h[common+"Tokens-Query-Cost"] = []string{itoa(x.input + x.answer.total)}
		}
	case OpenRouter:
		show(common, "", cmp.Or(of[rpm], of[rpd]), func(d time.Duration) string {
			return strconv.FormatInt(x.gauge.at.Add(ceilTo(d, time.Millisecond)).UnixMilli(), 10)
		})
	case Anthropic:
		instant := func(d time.Duration) string {
			return x.gauge.at.Add(d + time.Second - 1).UTC().Format(time.RFC3339)
		}
		in, out := of[itpm], of[otpm]
		both := cmp.Or(of[tpm], reading{in.limit + out.limit, in.remaining + out.remaining, max(in.reset, out.reset)})
		show("Anthropic-Ratelimit-Requests-", "", of[rpm], instant)
		for name, r := range map[string]reading{"Tokens-": both, "Input-Tokens-": in, "Output-Tokens-": out} {
			r.remaining = (r.remaining + 500) / 1000 * 1000
			show("Anthropic-Ratelimit-"+name, "", r, instant)
		}
	}
}

// retryHeaders says when to come back, in the way that the refusal or the vendor has it.
func (x *exchange) retryHeaders(no *refusal) {
	h, millis := x.w.Header(), itoa(int(ceilTo(no.wait, time.Millisecond).Milliseconds()))
	switch {
	case no.wait == 0:
	case no.hint == HintSeconds:
		h.Set("Retry-After", wholeSeconds(no.wait))
	case no.hint == HintMillis:
		h.Set("Retry-After-Ms", millis)
	case no.hint == HintDate:
		h.Set("Retry-After", x.arrived.Add(no.wait+time.Second-1).UTC().Format(http.TimeFormat))
	default:
		switch x.cfg.Type {
		case OpenAI, Azure:
			h.Set("Retry-After-Ms", millis)
			fallthrough
		case Anthropic, Groq, Compatible:
			h.Set("Retry-After", wholeSeconds(no.wait))
		}
	}
}
