package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var background = context.Background()

var franzCodecs = map[string]struct {
	codec kgo.CompressionCodec
	id    uint8
}{
	"":       {kgo.NoCompression(), 0},
	"gzip":   {kgo.GzipCompression(), 1},
	"snappy": {kgo.SnappyCompression(), 2},
	"lz4":    {kgo.Lz4Compression(), 3},
	"zstd":   {kgo.ZstdCompression(), 4},
}

var franzModes = map[string][]kgo.Opt{
	"eager":             {kgo.Balancers(kgo.RangeBalancer())},
	"cooperative":       {kgo.Balancers(kgo.CooperativeStickyBalancer())},
	"consumer protocol": {kgo.ServerSideBalancer()},
}

type franzDriver struct{ brokers []string }

func (franzDriver) module() string { return "github.com/twmb/franz-go" }

func (franzDriver) groupModes() []string {
	return []string{"consumer protocol", "cooperative", "eager"}
}

func (franzDriver) isFenced(err error) bool { return errors.Is(err, kerr.ProducerFenced) }

func (d franzDriver) options(more ...kgo.Opt) []kgo.Opt {
	return append(more,
		kgo.SeedBrokers(d.brokers...),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RecordDeliveryTimeout(timeout),
		kgo.MetadataMinAge(250*time.Millisecond),
	)
}

func (d franzDriver) admin() *kadm.Client {
	return got(kadm.NewOptClient(d.options()...))
}

func (d franzDriver) createTopic(partitions int32) string {
	admin, name := d.admin(), unique("franz")
	defer admin.Close()
	got(admin.CreateTopic(background, partitions, 1, nil, name))
	eventually("the new topic", func() bool { return got(admin.ListTopics(background, name)).Has(name) })
	return name
}

func (d franzDriver) topicConfig(topic, name string) string {
	admin := d.admin()
	defer admin.Close()
	described := got(admin.DescribeTopicConfigs(background, topic))[0]
	must(described.Err)
	index := slices.IndexFunc(described.Configs, func(config kadm.Config) bool { return config.Key == name })
	return described.Configs[index].MaybeValue()
}

func (d franzDriver) setTopicConfig(topic, name, value string) {
	admin := d.admin()
	defer admin.Close()
	must(got(admin.AlterTopicConfigs(background, []kadm.AlterConfig{{Name: name, Value: &value}}, topic))[0].Err)
}

func (d franzDriver) listGroups() []string {
	admin := d.admin()
	defer admin.Close()
	return got(admin.ListGroups(background)).Groups()
}

func (d franzDriver) describeGroup(name string) groupDescription {
	admin := d.admin()
	defer admin.Close()
	group := got(admin.DescribeGroups(background, name))[name]
	must(group.Err)
	return groupDescription{group.State, group.Protocol, len(group.Members)}
}

func (d franzDriver) offsetAt(topic string, timestampMs int64) int64 {
	client := got(kgo.NewClient(d.options()...))
	defer client.Close()
	// Not through kadm, which replaces "none" with the end offset.
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = timestampMs
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}},
	}
	found := got(request.RequestWith(background, client)).Topics[0].Partitions[0]
	must(kerr.ErrorForCode(found.ErrorCode))
	return found.Offset
}

type franzProducer struct{ client *kgo.Client }

func (d franzDriver) producer(with producerOptions) producer {
	options := d.options(kgo.ProducerBatchCompression(franzCodecs[with.codec].codec))
	if with.transactionalID != "" {
		options = append(options, kgo.TransactionalID(with.transactionalID))
	}
	return franzProducer{got(kgo.NewClient(options...))}
}

func (p franzProducer) send(topic string, records ...record) (offsets []int64) {
	var outgoing []*kgo.Record
	for _, r := range records {
		next := &kgo.Record{Topic: topic, Partition: r.partition, Key: r.key, Value: r.value}
		if r.timestampMs != 0 {
			next.Timestamp = time.UnixMilli(r.timestampMs)
		}
		for _, header := range r.headers {
			next.Headers = append(next.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		outgoing = append(outgoing, next)
	}
	must(p.client.ProduceSync(background, outgoing...).FirstErr())
	for _, sent := range outgoing {
		offsets = append(offsets, sent.Offset)
	}
	return offsets
}

func (p franzProducer) begin() { must(p.client.BeginTransaction()) }

func (p franzProducer) end(commit bool) error {
	return p.client.EndTransaction(background, kgo.TransactionEndTry(commit))
}

func (p franzProducer) close() { p.client.Close() }

type franzMember struct {
	*inbox
	client *kgo.Client
	from   memberOptions
}

func (d franzDriver) groupOptions(from memberOptions) []kgo.Opt {
	isolation := kgo.ReadCommitted()
	if from.uncommitted {
		isolation = kgo.ReadUncommitted()
	}
	return append(d.options(
		kgo.ConsumeTopics(from.topic),
		kgo.ConsumerGroup(from.group),
		kgo.FetchIsolationLevel(isolation),
		kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(heartbeat),
		kgo.FetchMaxWait(fetchWait),
	), franzModes[from.mode]...)
}

func (d franzDriver) member(from memberOptions) member {
	in := newInbox()
	assigned := func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { in.own(topics[from.topic]...) }
	revoked := func(_ context.Context, _ *kgo.Client, topics map[string][]int32) { in.disown(topics[from.topic]...) }
	options := append(d.groupOptions(from),
		kgo.OnPartitionsAssigned(assigned), kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(revoked))
	reader := franzMember{in, got(kgo.NewClient(options...)), from}
	go reader.poll()
	return reader
}

func (m franzMember) poll() {
	for {
		fetches := m.client.PollFetches(background)
		if err := fetches.Err(); err != nil {
			m.fail(err)
			return
		}
		fetches.EachRecord(func(r *kgo.Record) {
			// franz-go falls back to another codec, with no error, if it dislikes the broker's versions.
			if id := r.Attrs.CompressionType(); m.from.codec != "" && id != franzCodecs[m.from.codec].id {
				m.fail(fmt.Errorf("a batch has codec %d instead of %s", id, m.from.codec))
			}
			m.add(fromFranz(r))
		})
	}
}

// franz-go falls back to the classic protocol, with no error, if the broker lacks the new one.
func requireGroupProtocol(client *kgo.Client, from memberOptions) {
	if from.mode == "consumer protocol" {
		group := got(kadm.NewClient(client).DescribeConsumerGroups(background, from.group))[from.group]
		must(group.Err)
		expect(len(group.Members) > 0, true)
	}
}

func (m franzMember) commit() {
	requireGroupProtocol(m.client, m.from)
	must(m.client.CommitUncommittedOffsets(background))
}

func (m franzMember) close() { m.client.Close() }

func (d franzDriver) relay(from memberOptions, count int, sink, transactionalID string, commit bool) (taken []record) {
	session := got(kgo.NewGroupTransactSession(append(d.groupOptions(from), kgo.TransactionalID(transactionalID))...))
	defer session.Close()
	limited, cancel := context.WithTimeout(background, timeout)
	defer cancel()
	for len(taken) < count {
		fetches := session.PollFetches(limited)
		must(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { taken = append(taken, fromFranz(r)) })
	}
	requireGroupProtocol(session.Client(), from)
	must(session.Begin())
	franzProducer{session.Client()}.send(sink, taken...)
	expect(got(session.End(limited, kgo.TransactionEndTry(commit))), commit)
	return taken
}

func fromFranz(r *kgo.Record) record {
	received := record{r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, nil}
	for _, header := range r.Headers {
		received.headers = append(received.headers, [2]string{header.Key, string(header.Value)})
	}
	return received
}
