package budget_test

import (
	"testing"

	"github.com/weir/weir/budget"
	"github.com/weir/weir/budget/internal/storetest"
)

func TestMemoryStore(t *testing.T) {
	storetest.Run(t, func() budget.Store { return budget.NewMemoryStore() })
}
