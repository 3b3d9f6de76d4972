// SPDX-License-Identifier: GPL-2.0 OR MIT

// Goroutines that block, yield, grow their stacks, panic and are preempted. Each calls atN at
// depth N, where the function that a goroutine starts in has depth 0. It prints how many such
// calls it made.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

var probes, stop int32
var group sync.WaitGroup
var ping = make(chan int)
var at = []func(){nil, at1, at2, at3, at4, at5, at6, at7}

func at1() { atomic.AddInt32(&probes, 1) }
func at2() { atomic.AddInt32(&probes, 1) }
func at3() { atomic.AddInt32(&probes, 1) }
func at4() { atomic.AddInt32(&probes, 1) }
func at5() { atomic.AddInt32(&probes, 1) }
func at6() { atomic.AddInt32(&probes, 1) }
func at7() { atomic.AddInt32(&probes, 1) }

//go:noinline
func dive(depth, left int, action func()) {
	var ballast [700]int

	ballast[left] = depth
	at[depth+1]()
	if left > 0 {
		dive(depth+1, left-1, action)
	} else {
		action()
	}
	at[ballast[left]+1]()
}

func send()    { ping <- 1 }
func receive() { <-ping }
func nap()     { time.Sleep(time.Millisecond) }
func fail()    { panic("at the bottom") }

func spin() {
	for atomic.LoadInt32(&stop) == 0 {
	}
}

func sender() {
	for round := 0; round < 40; round++ {
		dive(1, round%5, send)
		at[1]()
	}
	group.Done()
}

func receiver() {
	for round := 0; round < 40; round++ {
		dive(1, round%3, receive)
		dive(1, round%4, runtime.Gosched)
	}
	group.Done()
}

func sleeper() {
	for round := 0; round < 10; round++ {
		dive(1, round%6, nap)
	}
	group.Done()
}

//go:noinline
func survive(left int) {
	defer func() { recover() }()
	dive(2, left, fail)
}

func panicker() {
	for round := 0; round < 5; round++ {
		survive(round)
		at[1]()
		runtime.Gosched()
	}
	group.Done()
}

func spinner() {
	dive(1, 2, spin)
	group.Done()
}

func main() {
	group.Add(6)
	go sender()
	go receiver()
	go sleeper()
	go sleeper()
	go panicker()
	go panicker()
	group.Wait()
	// A collection has to stop the spinner, and only a signal can.
	group.Add(1)
	go spinner()
	nap()
	runtime.GC()
	atomic.StoreInt32(&stop, 1)
	group.Wait()
	os.Stdout.WriteString(strconv.Itoa(int(probes)) + "\n")
}
