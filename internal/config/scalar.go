package config

import (
	"encoding"
	"errors"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/providers"
)

func setScalar(v reflect.Value, text string) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *Secret:
		return target.set(text)
	case *bool:
		if *target = strings.EqualFold(text, "true"); !*target && !strings.EqualFold(text, "false") {
			return errors.New("not a choice; write true or false")
		}
		return nil
	case *time.Duration:
		return (*Duration)(target).UnmarshalText([]byte(text))
	case *providers.Type:
		*target, err = providers.ParseType(text)
		return err
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	}
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	return setNumber(v, text)
}

// 30.000 is thirty thousand to some, so a whole number takes a point only with an exponent.
var wholeNumber = regexp.MustCompile(`^[-+]?([0-9_]+|[0-9.]+[eE]\+?[0-9]+)$`)

func setNumber(v reflect.Value, text string) error {
	const largest = 1e15 // exact in a float64, which is what Redis's Lua counts in
	text = strings.TrimSpace(text)
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case v.CanInt() && (err != nil || !wholeNumber.MatchString(text) || n != math.Trunc(n)):
		return errors.New("not a whole number; write digits alone, such as 30000 or 30_000")
	case err != nil || math.IsNaN(n):
		return errors.New("not a number; write digits and a point alone, such as 0.25")
	case math.Abs(n) > largest || v.CanInt() && v.OverflowInt(int64(n)):
		return errors.New("too large; leave the key out, or use a number up to 1e15")
	case v.CanInt():
		v.SetInt(int64(n))
	default:
		v.SetFloat(n)
	}
	return nil
}
