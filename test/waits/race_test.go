//go:build race

package waits_test

// scenarioStride thins out the closed-loop scenarios, which the race detector slows tenfold.
const scenarioStride = 15
