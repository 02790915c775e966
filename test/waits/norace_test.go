//go:build !race

package waits_test

const scenarioStride = 1
