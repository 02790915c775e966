//go:build !race

package budget_test

const scenarioStride = 1
