package main

import (
	"os"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

func consumerChecks() []check {
	const individual, cumulative, byIndex, byBatch = false, true, true, false
	return []check{
		{"subscriptions", "Exclusive admits one consumer", exclusive},
		{"subscriptions", "Failover hands over what is unacknowledged", failover},
		{"subscriptions", "Shared spreads messages", shared},
		{"subscriptions", "Key_Shared splits batches by key", keyShared},
		{"subscriptions", "a consumer without a queue reads batches", zeroQueue},
		{"subscriptions", "unsubscribing forgets the position", unsubscribe},
		{"subscriptions", "a delayed message lets others pass", delay},
		{"acks", "individual", acks(1, individual, byBatch, []int{0, 2, 5}, []int{1, 3, 4, 6, 7})},
		{"acks", "cumulative", acks(1, cumulative, byBatch, []int{4}, span(5, 8))},
		{"acks", "by batch index", acks(4, individual, byIndex, []int{0, 2, 5}, []int{1, 3, 4, 6, 7})},
		{"acks", "cumulative by batch index", acks(4, cumulative, byIndex, []int{5}, span(6, 8))},
		{"acks", "by whole batch", acks(4, individual, byBatch, []int{0, 1, 2, 3, 5}, span(4, 8))},
		{"acks", "cumulative by whole batch", acks(4, cumulative, byBatch, []int{5}, span(4, 8))},
		{"acks", "negative acks are counted, up to the dead-letter topic", deadLetter},
		{"readers", "start at either end, or inside a batch", readerStarts},
		{"readers", "a consumer seeks by id", seekByID},
		{"readers", "a reader seeks by time", seekByTime},
		{"topics", "a partitioned topic keeps each key in order", partitioned},
		{"topics", "a pattern finds old and new topics", pattern},
	}
}

func exclusive(t *topic) {
	consumer := t.subscribe(pulsar.ConsumerOptions{})
	_, err := t.trySubscribe(pulsar.ConsumerOptions{})
	expectFailure(err, "ConsumerBusy")
	t.send(batchesOf(1), 0, 5)
	expect(numbers(take(consumer, 5)), span(0, 5))
}

func failover(t *topic) {
	options := pulsar.ConsumerOptions{Type: pulsar.Failover}
	active, standby := t.subscribe(options), t.subscribe(options)
	t.send(batchesOf(1), 0, 10)
	must(active.AckCumulative(take(active, 10)[3]))
	active.Close()
	expect(numbers(take(standby, 6)), span(4, 10))
}

func shared(t *topic) {
	options := pulsar.ConsumerOptions{Type: pulsar.Shared}
	first, second := t.subscribe(options), t.subscribe(options)
	t.send(batchesOf(5), 0, 100)
	shares := share(first, second, 100)
	expect(len(shares[0]), 50)
	expect(slices.Sorted(slices.Values(numbers(append(shares[0], shares[1]...)))), span(0, 100))
}

func keyShared(t *topic) {
	first := t.subscribe(pulsar.ConsumerOptions{Type: pulsar.KeyShared, Name: "first"})
	second := t.subscribe(pulsar.ConsumerOptions{Type: pulsar.KeyShared, Name: "second"})
	t.send(batchesOf(25), 0, 200)
	for _, messages := range share(first, second, 200) {
		expectWholeKeysInOrder(messages, 20)
	}
}

func zeroQueue(t *topic) {
	t.send(batchesOf(3), 0, 6)
	expect(numbers(take(t.subscribe(pulsar.ConsumerOptions{EnableZeroQueueConsumer: true}), 6)), span(0, 6))
}

func unsubscribe(t *topic) {
	t.send(batchesOf(1), 0, 2)
	consumer := t.subscribe(pulsar.ConsumerOptions{})
	must(consumer.Ack(take(consumer, 1)[0]))
	must(consumer.Unsubscribe())
	expect(numbers(take(t.subscribe(pulsar.ConsumerOptions{}), 2)), span(0, 2))
}

func delay(t *topic) {
	consumer := t.subscribe(pulsar.ConsumerOptions{Type: pulsar.Shared})
	producer := t.producer(pulsar.ProducerOptions{})
	got(producer.Send(background, &pulsar.ProducerMessage{Payload: []byte("0"), DeliverAfter: 24 * time.Hour}))
	got(producer.Send(background, &pulsar.ProducerMessage{Payload: []byte("1")}))
	due := time.Now().Add(time.Second)
	got(producer.Send(background, &pulsar.ProducerMessage{Payload: []byte("2"), DeliverAt: due}))
	expect(numbers(take(consumer, 2)), []int{1, 2})
	expect(time.Now().UnixMilli() >= due.UnixMilli(), true)
}

// Acknowledges some of eight messages, and looks at what the next consumer gets.
func acks(batchSize uint, cumulative, byIndex bool, acked, left []int) func(*topic) {
	return func(t *topic) {
		t.send(batchesOf(batchSize), 0, 8)
		consumer := t.subscribe(pulsar.ConsumerOptions{EnableBatchIndexAcknowledgment: byIndex})
		messages := take(consumer, 8)
		for _, index := range acked {
			if cumulative {
				must(consumer.AckCumulative(messages[index]))
			} else {
				must(consumer.Ack(messages[index]))
			}
		}
		consumer.Close()
		// This one cannot acknowledge by index, and must still be able to finish a batch that is partly acknowledged.
		consumer = t.subscribe(pulsar.ConsumerOptions{})
		messages = take(consumer, len(left))
		expect(numbers(messages), left)
		for _, message := range messages {
			must(consumer.Ack(message))
		}
		consumer.Close()
		t.send(batchesOf(1), 8, 9)
		expect(numbers(take(t.subscribe(pulsar.ConsumerOptions{}), 1)), []int{8})
	}
}

func deadLetter(t *topic) {
	dead := t.named(t.name + "-dead")
	consumer := t.subscribe(pulsar.ConsumerOptions{
		Type: pulsar.Shared, DLQ: &pulsar.DLQPolicy{MaxDeliveries: 3, DeadLetterTopic: dead.name},
	})
	t.send(batchesOf(1), 0, 1)
	for count := range uint32(3) {
		message := take(consumer, 1)[0]
		expect(message.RedeliveryCount(), count)
		consumer.Nack(message)
	}
	expect(numbers(take(dead.subscribe(pulsar.ConsumerOptions{}), 1)), []int{0})
}

func readerStarts(t *topic) {
	expect(t.readAll(), nil)
	receipts := t.send(batchesOf(4), 0, 12)
	expect(t.readAll(), span(0, 12))
	expect(rest(t.reader(receipts[5], false)), span(6, 12))
	expect(rest(t.reader(receipts[5], true)), span(5, 12))
	expect(rest(t.reader(pulsar.LatestMessageID(), false)), nil)
	expect(rest(t.reader(pulsar.LatestMessageID(), true)), []int{11})
}

func seekByID(t *topic) {
	receipts := t.send(batchesOf(1), 0, 12)
	consumer := t.subscribe(pulsar.ConsumerOptions{StartMessageIDInclusive: true})
	must(consumer.AckCumulative(take(consumer, 12)[11]))
	expect(got(consumer.GetLastMessageIDs())[0].EntryID(), receipts[11].EntryID())
	must(consumer.Seek(receipts[6]))
	expect(numbers(take(consumer, 6)), span(6, 12))
}

func seekByTime(t *topic) {
	t.send(batchesOf(1), 0, 3)
	between := time.UnixMilli(time.Now().UnixMilli() + 1)
	time.Sleep(time.Until(between))
	t.send(batchesOf(1), 3, 6)
	reader := t.reader(pulsar.EarliestMessageID(), false)
	expect(rest(reader), span(0, 6))
	must(reader.SeekByTime(between))
	expect(rest(reader), span(3, 6))
}

func partitioned(*topic) {
	t := newTopic(os.Getenv("PARTITIONED_URL"))
	expect(len(got(t.client.TopicPartitions(t.name))), 3)
	options := pulsar.ConsumerOptions{Type: pulsar.KeyShared}
	first, second := t.subscribe(options), t.subscribe(options)
	t.send(batchesOf(7), 0, 200)
	for _, messages := range share(first, second, 200) {
		expectWholeKeysInOrder(messages, 20)
	}
}

func pattern(t *topic) {
	t.named("not-"+t.name).send(batchesOf(1), 9, 10)
	t.named(t.name+"-old").send(batchesOf(1), 0, 1)
	consumer := t.subscribe(pulsar.ConsumerOptions{
		TopicsPattern: "persistent://public/default/" + t.name + "-.*", AutoDiscoveryPeriod: 200 * time.Millisecond,
	})
	expect(numbers(take(consumer, 1)), []int{0})
	t.named(t.name+"-new").send(batchesOf(1), 1, 2)
	expect(numbers(take(consumer, 1)), []int{1})
}
