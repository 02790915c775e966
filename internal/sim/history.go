package sim

// maxStored bounds the responses that an account keeps; the oldest are forgotten.
const maxStored = 1 << 16

// history is the size of a stored conversation, its last answer included.
type history struct {
	tokens, chars, opaque int
	calls                 int // tool calls in the last answer
}

// responseStore is what previous_response_id can name on one account.
type responseStore struct {
	byID  map[string]history
	order []string
}

func (rs *responseStore) put(c *call) {
	if rs.byID == nil {
		rs.byID = map[string]history{}
	}
	if len(rs.order) == maxStored {
		delete(rs.byID, rs.order[0])
		rs.order = rs.order[1:]
	}
	id, a := c.id("resp_"), &c.answer
	rs.order = append(rs.order, id)
	rs.byID[id] = history{c.input + a.tokens - a.thinking, c.chars + len(a.text), c.opaque, len(a.calls)}
}

func (s *Server) recall(account, id string) (history, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, ok := s.accountNamed(account).responses.byID[id]
	return h, ok
}
