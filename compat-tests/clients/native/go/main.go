// Usage: checks CLIENT URL. Prints the lines that ../../results.ts reads.
package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	checksAtOnce = 4
	timeout      = 15 * time.Second
	module       = "github.com/apache/pulsar-client-go"
)

// A check fails by panicking, which keeps error handling out of the scenarios.
type check struct {
	area, name string
	run        func(*topic)
}

func main() {
	checks := slices.Concat(producerChecks(), consumerChecks(), stageChecks())
	build, _ := debug.ReadBuildInfo()
	for _, dependency := range build.Deps {
		if dependency.Path == module {
			fmt.Printf("plan\t%s\t%d\n", strings.TrimPrefix(dependency.Version, "v"), len(checks))
		}
	}
	slots := make(chan struct{}, checksAtOnce)
	var running sync.WaitGroup
	for _, next := range checks {
		slots <- struct{}{}
		running.Go(func() {
			next.report(os.Args[2])
			<-slots
		})
	}
	running.Wait()
}

func (c check) report(url string) {
	defer func() {
		if failure := recover(); failure != nil {
			debug.PrintStack()
			fmt.Printf("fail\t%s\t%s\t%s\n", c.area, c.name, strings.Join(strings.Fields(fmt.Sprint(failure)), " "))
		}
	}()
	t := newTopic(url)
	c.run(t)
	t.client.Close()
	fmt.Printf("pass\t%s\t%s\n", c.area, c.name)
}

func unique() string {
	return "go-" + rand.Text()[:12]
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

func expectFailure(err error, reason string) {
	if err == nil || !strings.Contains(err.Error(), reason) {
		panic(fmt.Sprintf("expected a failure with %q, got %v", reason, err))
	}
}
