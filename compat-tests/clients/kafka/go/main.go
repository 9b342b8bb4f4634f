// Usage: checks CLIENT BROKERS. Prints the lines that ../../results.ts reads.
package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	checksAtOnce = 4
	timeout      = 60 * time.Second
	heartbeat    = 500 * time.Millisecond
	fetchWait    = 100 * time.Millisecond
)

// A check fails by panicking, which keeps error handling out of the scenarios.
type check struct {
	area, name string
	run        func()
}

func main() {
	brokers := strings.Split(os.Args[2], ",")
	client := map[string]driver{
		"franz-go":   franzDriver{brokers},
		"sarama":     saramaDriver{brokers, sarama.DefaultVersion},
		"sarama-4.2": saramaDriver{brokers, sarama.V4_2_0_0},
	}[os.Args[1]]
	checks := checksFor(client)
	fmt.Printf("plan\t%s\t%d\n", versionOf(client.module()), len(checks))
	slots := make(chan struct{}, checksAtOnce)
	var running sync.WaitGroup
	for _, next := range checks {
		slots <- struct{}{}
		running.Go(func() {
			next.report()
			<-slots
		})
	}
	running.Wait()
}

func (c check) report() {
	defer func() {
		if failure := recover(); failure != nil {
			debug.PrintStack()
			fmt.Printf("fail\t%s\t%s\t%s\n", c.area, c.name, strings.Join(strings.Fields(fmt.Sprint(failure)), " "))
		}
	}()
	c.run()
	fmt.Printf("pass\t%s\t%s\n", c.area, c.name)
}

func versionOf(module string) string {
	build, _ := debug.ReadBuildInfo()
	for _, dependency := range build.Deps {
		if dependency.Path == module {
			return strings.TrimPrefix(dependency.Version, "v")
		}
	}
	panic(module + " is not linked in")
}

func unique(label string) string {
	return label + "-" + rand.Text()[:12]
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func expect[T any](actual, expected T) {
	if !reflect.DeepEqual(actual, expected) {
		panic(fmt.Sprintf("expected %.300s, got %.300s", fmt.Sprint(expected), fmt.Sprint(actual)))
	}
}

func eventually(what string, condition func() bool) {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting for " + what)
		}
	}
}
