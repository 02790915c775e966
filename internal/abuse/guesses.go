package abuse

import (
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	freeGuesses  = 10
	firstDelay   = 100 * time.Millisecond
	maxDelay     = 2 * time.Second
	guessMemory  = time.Minute
	maxAddresses = 10_000
)

// Guesses counts bad keys by address. It is safe for concurrent use.
type Guesses struct {
	mu     sync.Mutex
	counts *simplelru.LRU[netip.Addr, guesses]
}

type guesses struct {
	count int
	last  time.Time
}

// NewGuesses returns a count of none.
func NewGuesses() *Guesses {
	counts, _ := simplelru.NewLRU[netip.Addr, guesses](maxAddresses, nil) // fails only for a size under 1
	return &Guesses{counts: counts}
}

// Wrong counts a bad key, and says for how long its refusal should be held back.
func (g *Guesses) Wrong(now time.Time, from netip.Addr) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	count := g.count(now, from)
	g.counts.Add(machineOf(from), guesses{count + 1, now})
	if count < freeGuesses {
		return 0
	}
	return min(firstDelay<<min(count-freeGuesses, 8), maxDelay)
}

// Slowed reports whether the next bad key from an address would be held back.
func (g *Guesses) Slowed(now time.Time, from netip.Addr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.count(now, from) >= freeGuesses
}

func (g *Guesses) count(now time.Time, from netip.Addr) int {
	if past, _ := g.counts.Peek(machineOf(from)); now.Sub(past.last) <= guessMemory {
		return past.count
	}
	return 0
}

// machineOf joins the IPv6 addresses that one machine is given.
func machineOf(a netip.Addr) netip.Addr {
	if a = a.Unmap(); a.Is6() {
		return netip.PrefixFrom(a, 64).Masked().Addr()
	}
	return a
}
