package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

var saramaStrategies = map[string]func() sarama.BalanceStrategy{
	"eager":       sarama.NewBalanceStrategyRange,
	"cooperative": sarama.NewBalanceStrategyCooperativeSticky,
}

// sarama sends no request newer than those of the Kafka release that it is configured for.
type saramaDriver struct {
	brokers []string
	release sarama.KafkaVersion
}

func (saramaDriver) module() string { return "github.com/IBM/sarama" }

func (saramaDriver) groupModes() []string { return []string{"cooperative", "eager"} }

func (saramaDriver) isFenced(err error) bool { return errors.Is(err, sarama.ErrProducerFenced) }

func (d saramaDriver) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = d.release
	config.Metadata.Full = false
	config.Metadata.AllowAutoTopicCreation = false
	return config
}

func (d saramaDriver) admin() sarama.ClusterAdmin {
	config := d.config()
	config.Metadata.Full = true
	return got(sarama.NewClusterAdmin(d.brokers, config))
}

func (d saramaDriver) createTopic(partitions int32) string {
	admin, name := d.admin(), unique("sarama")
	defer admin.Close()
	must(admin.CreateTopic(name, &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: 1}, false))
	eventually("the new topic", func() bool {
		return got(admin.DescribeTopics([]string{name}))[0].Err == sarama.ErrNoError
	})
	return name
}

func (d saramaDriver) topicConfig(topic, name string) string {
	admin := d.admin()
	defer admin.Close()
	resource := sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{name}}
	return got(admin.DescribeConfig(resource))[0].Value
}

func (d saramaDriver) setTopicConfig(topic, name, value string) {
	admin := d.admin()
	defer admin.Close()
	must(admin.AlterConfig(sarama.TopicResource, topic, map[string]*string{name: &value}, false))
}

func (d saramaDriver) listGroups() []string {
	admin := d.admin()
	defer admin.Close()
	return slices.Collect(maps.Keys(got(admin.ListConsumerGroups())))
}

func (d saramaDriver) describeGroup(name string) groupDescription {
	admin := d.admin()
	defer admin.Close()
	group := got(admin.DescribeConsumerGroups([]string{name}))[0]
	return groupDescription{group.State, group.Protocol, len(group.Members)}
}

func (d saramaDriver) offsetAt(topic string, timestampMs int64) int64 {
	client := got(sarama.NewClient(d.brokers, d.config()))
	defer client.Close()
	return got(client.GetOffset(topic, 0, timestampMs))
}

type saramaProducer struct{ sarama.SyncProducer }

func (d saramaDriver) producer(with producerOptions) producer {
	return d.syncProducer(with)
}

func (d saramaDriver) syncProducer(with producerOptions) saramaProducer {
	config := d.config()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Retry.Max = 40
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Transaction.ID = with.transactionalID
	if with.codec != "" {
		must(config.Producer.Compression.UnmarshalText([]byte(with.codec)))
	}
	return saramaProducer{got(sarama.NewSyncProducer(d.brokers, config))}
}

func (p saramaProducer) send(topic string, records ...record) (offsets []int64) {
	var outgoing []*sarama.ProducerMessage
	for _, r := range records {
		next := &sarama.ProducerMessage{
			Topic: topic, Partition: r.partition, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value),
		}
		if r.timestampMs != 0 {
			next.Timestamp = time.UnixMilli(r.timestampMs)
		}
		for _, header := range r.headers {
			next.Headers = append(next.Headers, sarama.RecordHeader{Key: []byte(header[0]), Value: []byte(header[1])})
		}
		outgoing = append(outgoing, next)
	}
	must(p.SendMessages(outgoing))
	for _, sent := range outgoing {
		offsets = append(offsets, sent.Offset)
	}
	return offsets
}

func (p saramaProducer) begin() { must(p.BeginTxn()) }

func (p saramaProducer) end(commit bool) error {
	if commit {
		return p.CommitTxn()
	}
	return p.AbortTxn()
}

func (p saramaProducer) close() { must(p.Close()) }

type saramaMember struct {
	*inbox
	group   sarama.ConsumerGroup
	session sarama.ConsumerGroupSession
	cancel  context.CancelFunc
}

func (d saramaDriver) member(from memberOptions) member {
	return d.join(from)
}

func (d saramaDriver) join(from memberOptions) *saramaMember {
	config := d.config()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.MaxWaitTime = fetchWait
	config.Consumer.Return.Errors = true
	config.Consumer.Group.Heartbeat.Interval = heartbeat
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{saramaStrategies[from.mode]()}
	if !from.uncommitted {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	running, cancel := context.WithCancel(context.Background())
	group := got(sarama.NewConsumerGroup(d.brokers, from.group, config))
	reader := &saramaMember{inbox: newInbox(), group: group, cancel: cancel}
	go func() {
		for err := range reader.group.Errors() {
			reader.fail(err)
		}
	}()
	go func() {
		for running.Err() == nil {
			if err := reader.group.Consume(running, []string{from.topic}, reader); err != nil {
				reader.fail(err)
				return
			}
		}
	}()
	return reader
}

func (m *saramaMember) Setup(session sarama.ConsumerGroupSession) error {
	m.locked(func() { m.session = session })
	return nil
}

func (m *saramaMember) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *saramaMember) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	m.own(claim.Partition())
	defer m.disown(claim.Partition())
	for message := range claim.Messages() {
		received := record{message.Partition, message.Offset, message.Timestamp.UnixMilli(), message.Key, message.Value, nil}
		for _, header := range message.Headers {
			received.headers = append(received.headers, [2]string{string(header.Key), string(header.Value)})
		}
		session.MarkMessage(message, "")
		m.add(received)
	}
	return nil
}

func (m *saramaMember) currentSession() (session sarama.ConsumerGroupSession) {
	m.locked(func() { session = m.session })
	return session
}

func (m *saramaMember) commit() { m.currentSession().Commit() }

func (m *saramaMember) close() {
	m.cancel()
	must(m.group.Close())
}

func (d saramaDriver) relay(from memberOptions, count int, sink, transactionalID string, commit bool) []record {
	writer := d.syncProducer(producerOptions{transactionalID: transactionalID})
	defer writer.close()
	reader := d.join(from)
	defer reader.close()
	taken := reader.take(count)
	writer.begin()
	writer.send(sink, taken...)
	next := taken[len(taken)-1].offset + 1
	offsets := map[string][]*sarama.PartitionOffsetMetadata{from.topic: {{Offset: next, LeaderEpoch: -1}}}
	group := sarama.NewConsumerGroupMetadataFromSession(reader.currentSession(), from.group, nil)
	must(writer.AddOffsetsToTxnWithGroupMetadata(offsets, group))
	must(writer.end(commit))
	return taken
}
