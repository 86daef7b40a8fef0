package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"
)

const (
	tailShare   = 0.05
	longestHang = 75 * time.Second
)

var switches sync.Map

// readSwitches takes lines of "NAME SIZE" from standard input, which no instrumentation sees, until it closes.
func readSwitches() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var name string
		var value float64
		if _, err := fmt.Sscan(lines.Text(), &name, &value); err == nil {
			switches.Store(name, value)
		}
	}
}

func size(name string) float64 {
	stored, _ := switches.Load(name)
	value, _ := stored.(float64)
	return value
}

func strikes(name string) bool {
	return rand.Float64() < size(name)
}

func waitForTurn() {
	if rand.Float64() < tailShare {
		time.Sleep(time.Duration(size("slow_tail") * float64(time.Second)))
	}
	if strikes("hang") {
		for began := time.Now(); size("hang") > 0 && time.Since(began) < longestHang; {
			time.Sleep(100 * time.Millisecond)
		}
	}
}
