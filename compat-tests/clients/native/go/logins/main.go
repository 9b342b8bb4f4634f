// Pulsar's Go client over TLS. Usage: logins CLIENT FOLDER. ../../../logins/suite.ts describes the folder. It is here to
// share this module's pinned versions.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
)

const timeout = 60 * time.Second

type check struct {
	name, authority string
	login           pulsar.Authentication
	// Empty if the login must succeed.
	refusal string
}

func main() {
	token := pulsar.NewAuthenticationToken(text("token"))
	checks := []check{
		{"token", "ca.crt", token, ""},
		{"basic", "ca.crt", basic(text("password")), ""},
		{"tls", "ca.crt", pulsar.NewAuthenticationTLS(path("ann.crt"), path("ann.key")), ""},
		{"a wrong password", "ca.crt", basic("wrong"), "the login was refused"},
		{"a wrong token", "ca.crt", pulsar.NewAuthenticationToken("wrong"), "the login was refused"},
		{"an untrusted authority", "other-ca.crt", token, "certificate signed by unknown authority"},
	}
	build, _ := debug.ReadBuildInfo()
	for _, dependency := range build.Deps {
		if dependency.Path == "github.com/apache/pulsar-client-go" {
			fmt.Printf("plan\t%s\t%d\n", strings.TrimPrefix(dependency.Version, "v"), len(checks))
		}
	}
	var running sync.WaitGroup
	for _, next := range checks {
		running.Go(next.report)
	}
	running.Wait()
}

// The client tries a refused connection again until its timeout, and tells the cause only to its log.
type logWatcher struct {
	refusal string
	outcome chan<- error
}

func (w logWatcher) Write(line []byte) (int, error) {
	if w.refusal != "" && strings.Contains(string(line), w.refusal) {
		w.outcome <- errors.New(w.refusal)
	}
	return len(line), nil
}

func (c check) report() {
	outcome := make(chan error)
	go func() { outcome <- c.roundTrip(logWatcher{c.refusal, outcome}) }()
	area, expected := "logins", "<nil>"
	if c.refusal != "" {
		area, expected = "refusals", c.refusal
	}
	if actual := fmt.Sprint(<-outcome); actual == expected {
		fmt.Printf("pass\t%s\t%s\n", area, c.name)
	} else {
		fmt.Printf("fail\t%s\t%s\texpected %q, got %q\n", area, c.name, expected, actual)
	}
}

func (c check) roundTrip(watcher logWatcher) error {
	logger := log.NewLoggerWithSlog(slog.New(slog.NewTextHandler(watcher, nil)))
	client, err := pulsar.NewClient(pulsar.ClientOptions{
		URL: text("native"), Authentication: c.login, OperationTimeout: timeout, Logger: logger,
		TLSTrustCertsFilePath: path(c.authority), TLSValidateHostname: true,
	})
	if err != nil {
		return err
	}
	defer client.Close()
	topic := "ann-" + rand.Text()[:12]
	consumer, err := client.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: topic})
	if err != nil {
		return err
	}
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic})
	if err != nil {
		return err
	}
	deadline, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if _, err := producer.Send(deadline, &pulsar.ProducerMessage{Payload: []byte("hello")}); err != nil {
		return err
	}
	message, err := consumer.Receive(deadline)
	if err == nil && string(message.Payload()) != "hello" {
		return fmt.Errorf("received %q", message.Payload())
	}
	return err
}

func basic(password string) pulsar.Authentication {
	return must(pulsar.NewAuthenticationBasic("ann", password))
}

func path(name string) string {
	return filepath.Join(os.Args[2], name)
}

func text(name string) string {
	return string(must(os.ReadFile(path(name))))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
