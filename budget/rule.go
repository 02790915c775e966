package budget

// Charge is a way of counting one call against a limit on tokens.
type Charge uint8

// The ways that providers count. The two that are taken on arrival are never refunded.
const (
	OnUsage       Charge = iota // real input on arrival, real output as it is produced
	InputOnly                   // real input; output is free
	LargerUpFront               // the larger of the output cap and an estimate from characters
	SumUpFront                  // the prompt plus the output cap
	charges
)

// Rule is how a type of provider meters an account. It is a starting belief:
// where a provider's headers show that it charges another way, they win.
type Rule struct {
	Charge         Charge
	CacheReadsFree bool // input read from the prompt cache is not charged
	FixedWindow    bool // minute counters reset at once instead of refilling steadily
	PacificDay     bool // daily counters reset at midnight in California instead of refilling steadily
	NoHeaders      bool // responses never tell a meter's level
}

// OpenAIRule charges the larger of max_tokens and the prompt on arrival.
func OpenAIRule() Rule { return Rule{Charge: LargerUpFront} }

// AzureRule charges the prompt plus max_tokens on arrival, to a counter that resets each minute.
func AzureRule() Rule { return Rule{Charge: SumUpFront, FixedWindow: true} }

// AnthropicRule charges real input, less cache reads, and real output.
func AnthropicRule() Rule { return Rule{Charge: OnUsage, CacheReadsFree: true} }

// GeminiRule charges input alone, sends no headers and ends its day at midnight Pacific.
func GeminiRule() Rule { return Rule{Charge: InputOnly, PacificDay: true, NoHeaders: true} }

// MistralRule charges real input plus output.
func MistralRule() Rule { return Rule{Charge: OnUsage} }

// CompatibleRule is for a provider whose rule is not known: it starts from real usage.
func CompatibleRule() Rule { return Rule{Charge: OnUsage} }
