package sim

import (
	"cmp"
	"hash/maphash"
	"strings"
	"time"
)

const (
	minCached = 1024 // tokens; shorter prefixes are never cached
	cacheStep = 512  // bytes between the points at which automatic caching can match
)

// prefix is the start of a prompt, up to a point where the cache can match.
type prefix struct {
	hash   uint64
	tokens int
	ttl    time.Duration // zero when the prefix may be read but is not written
}

// prefixes lists a call's cacheable prefixes, shortest first.
func (s *Server) prefixes(c *call) []prefix {
	explicit := s.cfg.Type == Anthropic
	if c.input < minCached || c.vectors != nil || !explicit && s.cfg.CacheTTL == 0 {
		return nil
	}
	var (
		h            maphash.Hash
		all          []prefix
		tokens, kept int
	)
	h.SetSeed(s.hashSeed)
	h.WriteString(c.model)
	mark := func(at int, ttl time.Duration) {
		if at >= minCached {
			all = append(all, prefix{h.Sum64(), at, ttl})
		}
		if ttl > 0 {
			kept = len(all)
		}
	}
	for _, p := range c.parts {
		text, within := p.text, tokens
		for !explicit && !p.opaque && len(text) > cacheStep {
			// Cutting at a space keeps the pieces' token counts additive.
			space := strings.IndexByte(text[cacheStep:], ' ')
			if space < 0 {
				break
			}
			piece := text[:cacheStep+space]
			h.WriteString(piece)
			within += countTokens(piece)
			mark(within, s.cfg.CacheTTL)
			text = text[len(piece):]
		}
		h.WriteString(text)
		tokens += p.tokens
		if explicit && p.cacheFor == 0 {
			mark(tokens, 0)
		} else {
			mark(tokens, cmp.Or(s.cfg.CacheTTL, p.cacheFor))
		}
	}
	return all[:kept]
}

// promptCache is the prefixes that one account has sent lately, with their expiry.
type promptCache struct {
	until   map[uint64]time.Time
	sweepAt int
}

// lookup returns how many tokens come from the cache and how many go into it.
func (pc *promptCache) lookup(all []prefix, now time.Time) (read, write int) {
	for _, p := range all {
		if pc.until[p.hash].After(now) {
			read = p.tokens
		}
		write = p.tokens - read
	}
	return read, write
}

func (pc *promptCache) store(all []prefix, now time.Time) {
	for _, p := range all {
		if pc.until == nil {
			pc.until = map[uint64]time.Time{}
		}
		if p.ttl > 0 {
			pc.until[p.hash] = now.Add(p.ttl)
		}
	}
	if len(pc.until) <= pc.sweepAt {
		return
	}
	for hash, until := range pc.until {
		if !until.After(now) {
			delete(pc.until, hash)
		}
	}
	pc.sweepAt = 2 * len(pc.until)
}
