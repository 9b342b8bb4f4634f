package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
)

var background = context.Background()

// A new topic's name and a client, with the steps that most checks share.
type topic struct {
	url, name string
	client    pulsar.Client
	log       *clientLog
}

// Keeps what it passes on to the standard error.
type clientLog struct {
	lock sync.Mutex
	text strings.Builder
}

func (l *clientLog) Write(line []byte) (int, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.text.Write(line)
	return os.Stderr.Write(line)
}

func (l *clientLog) has(text string) bool {
	l.lock.Lock()
	defer l.lock.Unlock()
	return strings.Contains(l.text.String(), text)
}

func newTopic(url string) *topic {
	lines := &clientLog{}
	logger := slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{Level: slog.LevelWarn}))
	options := pulsar.ClientOptions{URL: url, OperationTimeout: timeout, Logger: log.NewLoggerWithSlog(logger)}
	return &topic{url, unique(), got(pulsar.NewClient(options)), lines}
}

func (t *topic) named(name string) *topic {
	return &topic{t.url, name, t.client, t.log}
}

func (t *topic) producer(options pulsar.ProducerOptions) pulsar.Producer {
	options.Topic = t.name
	return got(t.client.CreateProducer(options))
}

func (t *topic) trySubscribe(options pulsar.ConsumerOptions) (pulsar.Consumer, error) {
	if options.TopicsPattern == "" {
		options.Topic = t.name
	}
	options.SubscriptionName = "checks"
	options.SubscriptionInitialPosition = pulsar.SubscriptionPositionEarliest
	options.NackRedeliveryDelay = 50 * time.Millisecond
	options.AckWithResponse = true
	return t.client.Subscribe(options)
}

func (t *topic) subscribe(options pulsar.ConsumerOptions) pulsar.Consumer {
	return got(t.trySubscribe(options))
}

// A batch leaves when it is full or flushed, so that its size is known.
func batchesOf(size uint) pulsar.ProducerOptions {
	return pulsar.ProducerOptions{DisableBatching: size == 1, BatchingMaxMessages: size, BatchingMaxPublishDelay: time.Hour}
}

// Sends the numbers from `from` to before `to`, with ten keys in turn.
func (t *topic) send(options pulsar.ProducerOptions, from, to int) []pulsar.MessageID {
	producer := t.producer(options)
	defer producer.Close()
	receipts := make([]pulsar.MessageID, to-from)
	outcomes := make(chan error, to-from)
	for number := from; number < to; number++ {
		message := &pulsar.ProducerMessage{Key: fmt.Sprint("key-", number%10), Payload: []byte(strconv.Itoa(number))}
		producer.SendAsync(background, message, func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			receipts[number-from] = id
			outcomes <- err
		})
	}
	must(producer.FlushWithCtx(background))
	for range receipts {
		must(<-outcomes)
	}
	return receipts
}

func (t *topic) reader(start pulsar.MessageID, inclusive bool) pulsar.Reader {
	return got(t.client.CreateReader(pulsar.ReaderOptions{Topic: t.name, StartMessageID: start, StartMessageIDInclusive: inclusive}))
}

func (t *topic) readAll() []int {
	return rest(t.reader(pulsar.EarliestMessageID(), false))
}

func rest(reader pulsar.Reader) []int {
	limited, cancel := context.WithTimeout(background, timeout)
	defer cancel()
	var messages []pulsar.Message
	for reader.HasNext() {
		messages = append(messages, got(reader.Next(limited)))
	}
	return numbers(messages)
}

func take(consumer pulsar.Consumer, count int) (messages []pulsar.Message) {
	limited, cancel := context.WithTimeout(background, timeout)
	defer cancel()
	for range count {
		messages = append(messages, got(consumer.Receive(limited)))
	}
	return messages
}

// What each consumer got, once they have `count` between them.
func share(first, second pulsar.Consumer, count int) (shares [2][]pulsar.Message) {
	for range count {
		select {
		case next := <-first.Chan():
			shares[0] = append(shares[0], next.Message)
		case next := <-second.Chan():
			shares[1] = append(shares[1], next.Message)
		case <-time.After(timeout):
			panic(fmt.Sprintf("only %d and %d messages came", len(shares[0]), len(shares[1])))
		}
	}
	return shares
}

func numbers(messages []pulsar.Message) (found []int) {
	for _, message := range messages {
		found = append(found, got(strconv.Atoi(string(message.Payload()))))
	}
	return found
}

func span(from, to int) (all []int) {
	for number := from; number < to; number++ {
		all = append(all, number)
	}
	return all
}

func expectWholeKeysInOrder(messages []pulsar.Message, perKey int) {
	counts := map[int]int{}
	for _, number := range numbers(messages) {
		expect(number/10, counts[number%10])
		counts[number%10]++
	}
	expect(len(messages) > 0, true)
	expect(len(messages), len(counts)*perKey)
}

func place(id pulsar.MessageID) [2]int64 {
	return [2]int64{id.EntryID(), int64(id.BatchIdx())}
}
