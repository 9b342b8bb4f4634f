package main

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
)

func producerChecks() []check {
	return []check{
		{"produce", "every field of a message comes back", fields},
		{"produce", "batched messages have the ids of their receipts", batching},
		{"produce", "LZ4 compression", compression(pulsar.LZ4)},
		{"produce", "ZLIB compression", compression(pulsar.ZLib)},
		{"produce", "ZSTD compression", compression(pulsar.ZSTD)},
		{"produce", "SNAPPY compression", compression(pulsar.SNAPPY)},
		{"produce", "a message that inflates beyond a frame comes back", inflated},
		{"produce", "the chunks of a message reach one consumer", chunking},
		{"produce", "a repeated sequence id is stored once", deduplication},
		{"schemas", "each message is read with the version that wrote it", schemas},
		{"refusals", "transactions", transactions},
		{"refusals", "encryption", encryption},
	}
}

func fields(t *topic) {
	producer := t.producer(pulsar.ProducerOptions{DisableBatching: true})
	sent := pulsar.ProducerMessage{
		Payload: []byte{0, 255}, Key: "k", OrderingKey: "o", Properties: map[string]string{"p": "é"}, EventTime: time.UnixMilli(1234),
	}
	got(producer.Send(background, &sent))
	got(producer.Send(background, &pulsar.ProducerMessage{Payload: []byte{}}))
	messages := take(t.subscribe(pulsar.ConsumerOptions{}), 2)
	full := messages[0]
	expect(
		[]any{full.Payload(), full.Key(), full.OrderingKey(), full.Properties(), full.EventTime().UnixMilli()},
		[]any{sent.Payload, "k", "o", sent.Properties, int64(1234)},
	)
	expect(len(messages[1].Payload()), 0)
}

func batching(t *topic) {
	receipts := t.send(batchesOf(10), 0, 200)
	messages := take(t.subscribe(pulsar.ConsumerOptions{ReceiverQueueSize: 4}), 200)
	expect(numbers(messages), span(0, 200))
	for index, message := range messages {
		expect(place(message.ID()), place(receipts[index]))
	}
}

func compression(codec pulsar.CompressionType) func(*topic) {
	return func(t *topic) {
		batched := batchesOf(50)
		batched.CompressionType = codec
		t.send(batched, 0, 100)
		t.send(pulsar.ProducerOptions{DisableBatching: true, CompressionType: codec}, 100, 103)
		expect(t.readAll(), span(0, 103))
	}
}

var large = bytes.Repeat([]byte("0123456789"), 600_000)

func inflated(t *topic) {
	producer := t.producer(pulsar.ProducerOptions{DisableBatching: true, CompressionType: pulsar.LZ4})
	got(producer.Send(background, &pulsar.ProducerMessage{Payload: large}))
	t.send(batchesOf(1), 1, 2)
	consumer := t.subscribe(pulsar.ConsumerOptions{})
	message := take(consumer, 1)[0]
	expect(bytes.Equal(message.Payload(), large), true)
	must(consumer.Ack(message))
	consumer.Close()
	expect(numbers(take(t.subscribe(pulsar.ConsumerOptions{}), 1)), []int{1})
}

func chunking(t *topic) {
	options := pulsar.ConsumerOptions{Type: pulsar.Shared}
	first, second := t.subscribe(options), t.subscribe(options)
	producer := t.producer(pulsar.ProducerOptions{DisableBatching: true, EnableChunking: true})
	for range 2 {
		got(producer.Send(background, &pulsar.ProducerMessage{Payload: large}))
	}
	shares := share(first, second, 2)
	for _, message := range append(shares[0], shares[1]...) {
		expect(bytes.Equal(message.Payload(), large), true)
	}
}

func deduplication(t *topic) {
	for _, from := range []int64{0, 3} {
		producer := t.producer(pulsar.ProducerOptions{Name: "once", DisableBatching: true, Properties: map[string]string{"deduplication": "true"}})
		for number := from; number < from+5; number++ {
			got(producer.Send(background, &pulsar.ProducerMessage{SequenceID: &number, Payload: strconv.AppendInt(nil, number, 10)}))
		}
		producer.Close()
	}
	expect(t.readAll(), span(0, 8))
}

func schemas(t *topic) {
	const start = `{"type":"record","name":"Order","fields":[{"name":"item","type":"string"}`
	older := pulsar.NewAvroSchema(start+`]}`, nil)
	newer := pulsar.NewAvroSchema(start+`,{"name":"count","type":"int"}]}`, nil)
	values := []map[string]any{{"item": "tea"}, {"item": "rice", "count": 2}}
	for index, schema := range []pulsar.Schema{older, newer} {
		got(t.producer(pulsar.ProducerOptions{Schema: schema}).Send(background, &pulsar.ProducerMessage{Value: values[index]}))
	}
	for index, message := range take(t.subscribe(pulsar.ConsumerOptions{Schema: newer}), 2) {
		var value map[string]any
		must(message.GetSchemaValue(&value))
		expect(value, values[index])
	}
}

func transactions(t *topic) {
	_, err := pulsar.NewClient(pulsar.ClientOptions{URL: t.url, EnableTransaction: true, OperationTimeout: timeout})
	expectFailure(err, "NotAllowedError")
}

func encryption(t *topic) {
	file := got(os.CreateTemp("", "public-key-"))
	key := file.Name()
	defer os.Remove(key)
	encoded := got(x509.MarshalPKIXPublicKey(&got(rsa.GenerateKey(rand.Reader, 2048)).PublicKey))
	must(errors.Join(pem.Encode(file, &pem.Block{Type: "PUBLIC KEY", Bytes: encoded}), file.Close()))
	info := &pulsar.ProducerEncryptionInfo{KeyReader: crypto.NewFileKeyReader(key, key), Keys: []string{"k"}}
	// This client does not announce encryption, and only logs the refusal of a message. The application sees a timeout.
	producer := t.producer(pulsar.ProducerOptions{Encryption: info, SendTimeout: 2 * time.Second})
	_, err := producer.Send(background, &pulsar.ProducerMessage{Payload: []byte("secret")})
	expectFailure(err, "TimeoutError")
	expect(t.log.has("encryption is not supported"), true)
	expect(t.readAll(), nil)
}
