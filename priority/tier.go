package priority

import (
	"fmt"
	"strings"
)

// Tier is a level of urgency. A lower value is served first.
type Tier uint8

// The tiers, most urgent first.
const (
	Interactive Tier = iota
	Standard
	Batch
)

// Tiers is the number of tiers; range over Tier(Tiers) to visit them in order.
const Tiers = 3

func (t Tier) String() string {
	return [Tiers]string{"interactive", "standard", "batch"}[t]
}

// ParseTier reads a tier's name in any letter case.
func ParseTier(name string) (Tier, error) {
	for t := range Tier(Tiers) {
		if strings.EqualFold(name, t.String()) {
			return t, nil
		}
	}
	return 0, fmt.Errorf("unknown priority %.40q; use interactive, standard or batch", name)
}

// MarshalText writes the tier's name.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a tier's name.
func (t *Tier) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTier(string(text))
	return err
}
