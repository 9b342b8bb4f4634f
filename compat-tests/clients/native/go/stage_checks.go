package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"

	"github.com/apache/pulsar-client-go/pulsar"
)

// These need what ../stage.ts arranges.
func stageChecks() []check {
	return []check{
		{"with Kafka", "reads compressed batches", readsKafka("kafka-compressed")},
		{"with Kafka", "reads committed transactions only", readsKafka("kafka-transactional")},
		{"with Kafka", "reads a compacted topic", readsKafka("kafka-compacted")},
		{"with Kafka", "reads a record larger than a frame", readsLarge},
		{"with Kafka", "is read by Kafka", readByKafka},
		{"restarts", "a producer, a consumer and a reader go on after a stop and a kill", restarts},
	}
}

func stage(action, name string) string {
	answer := got(http.Post(os.Getenv("STAGE_URL")+"/"+action+"/"+name, "", nil))
	defer answer.Body.Close()
	text := string(got(io.ReadAll(answer.Body)))
	if answer.StatusCode != http.StatusOK {
		panic(text)
	}
	return text
}

func onSecondBroker(name string) *topic {
	return newTopic(os.Getenv("PARTITIONED_URL")).named(name)
}

func readsKafka(name string) func(*topic) {
	return func(*topic) {
		t := onSecondBroker(name)
		expect(t.readAll(), span(0, 20))
		for number, message := range take(t.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared}), 20) {
			expect(message.Key(), fmt.Sprint("key-", number))
			expect(message.Properties(), map[string]string{"of": strconv.Itoa(number)})
		}
	}
}

func readsLarge(*topic) {
	messages := take(onSecondBroker("kafka-large").subscribe(pulsar.ConsumerOptions{}), 2)
	expect([]int{len(messages[0].Payload()), len(messages[1].Payload())}, []int{6 << 20, 5})
}

func readByKafka(own *topic) {
	producer := onSecondBroker(own.name).producer(pulsar.ProducerOptions{CompressionType: pulsar.LZ4})
	for _, value := range []string{"a", "b"} {
		got(producer.Send(background, &pulsar.ProducerMessage{Key: "k", Payload: []byte(value), Properties: map[string]string{"of": value}}))
	}
	expect(stage("read-with-kafka", own.name), "k=a:a,k=b:b")
}

func restarts(own *topic) {
	t := newTopic(stage("start", own.name))
	limited, cancel := context.WithTimeout(background, 10*timeout)
	defer cancel()
	consumer := t.subscribe(pulsar.ConsumerOptions{})
	// On reconnecting, this client drops the rest of the batch that it is handing out and asks for what follows it.
	// So its reader has a topic of its own, which it has read to the end when the broker goes.
	quiet := t.named(own.name + "-quiet")
	reader := quiet.reader(pulsar.EarliestMessageID(), false)
	producer := t.producer(pulsar.ProducerOptions{SendTimeout: -1, BatchingMaxMessages: 7})
	outcomes := make(chan error, 600)
	send := func(from int) {
		for _, number := range span(from, from+100) {
			message := &pulsar.ProducerMessage{Payload: []byte(strconv.Itoa(number))}
			producer.SendAsync(limited, message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { outcomes <- err })
		}
	}
	var consumed, read []int
	advance := func(count int) {
		for len(consumed) < count {
			message := got(consumer.Receive(limited))
			// It fails while the client reconnects, and the message then comes again.
			_ = consumer.Ack(message)
			if number := numbers([]pulsar.Message{message})[0]; !slices.Contains(consumed, number) {
				consumed = append(consumed, number)
			}
		}
		from := len(read)
		quiet.send(batchesOf(7), from, from+20)
		for len(read) < from+20 {
			read = append(read, numbers([]pulsar.Message{got(reader.Next(limited))})...)
		}
	}
	for round, ending := range []string{"stop", "kill"} {
		send(300 * round)
		advance(300*round + 52)
		send(300*round + 100)
		stage(ending, own.name)
		send(300*round + 200)
		stage("start", own.name)
	}
	advance(600)
	for range 600 {
		must(<-outcomes)
	}
	expect(consumed, span(0, 600))
	expect(append(read, rest(reader)...), span(0, 60))
}
