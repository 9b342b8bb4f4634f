// Usage: checks CLIENT URL. Prints the lines that ../../results.ts reads.
package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const timeout = 60 * time.Second

// A check fails by panicking, which keeps error handling out of the scenarios.
type check struct {
	area, name string
	run        func(*scene)
}

// A scene is one check's connection, with a confirming channel.
type scene struct {
	*amqp.Channel
	connection *amqp.Connection
	queues     []string
}

func main() {
	build, _ := debug.ReadBuildInfo()
	fmt.Printf("plan\t%s\t%d\n", strings.TrimPrefix(build.Deps[0].Version, "v"), len(checks))
	for _, next := range checks {
		next.report(os.Args[2])
	}
}

func (c check) report(url string) {
	defer func() {
		if failure := recover(); failure != nil {
			debug.PrintStack()
			fmt.Printf("fail\t%s\t%s\t%s\n", c.area, c.name, strings.Join(strings.Fields(fmt.Sprint(failure)), " "))
		}
	}()
	connection := got(amqp.Dial(url))
	defer connection.Close()
	s := &scene{Channel: got(connection.Channel()), connection: connection}
	must(s.Confirm(false))
	c.run(s)
	for _, queue := range s.queues {
		got(s.QueueDelete(queue, false, false, false))
	}
	fmt.Printf("pass\t%s\t%s\n", c.area, c.name)
}

func (s *scene) queue(arguments amqp.Table) string {
	name := got(s.QueueDeclare(unique(), true, false, false, false, arguments)).Name
	s.queues = append(s.queues, name)
	return name
}

// Reports whether the broker acked the message.
func (s *scene) send(queue, body string) bool {
	confirmation := got(s.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{Body: []byte(body)}))
	next(confirmation.Done())
	return confirmation.Acked()
}

func (s *scene) consume(queue string, arguments amqp.Table) <-chan amqp.Delivery {
	return got(s.Consume(queue, "", false, false, false, false, arguments))
}

func next[T any](values <-chan T) T {
	select {
	case value := <-values:
		return value
	case <-time.After(timeout):
		panic("gave up waiting")
	}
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
