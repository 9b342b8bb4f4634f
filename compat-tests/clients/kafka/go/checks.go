package main

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// scenarios are the checks that both Go clients go through.
type scenarios struct{ driver }

func checksFor(client driver) (checks []check) {
	s := scenarios{client}
	for _, mode := range client.groupModes() {
		checks = append(checks,
			check{"groups", mode + ": two members share partitions, and one takes over", func() { s.rebalance(mode) }},
			check{"groups", mode + ": a new member resumes from the commit", func() { s.resume(mode) }},
			check{"transactions", mode + ": offsets commit and abort with the output", func() { s.relayOffsets(mode) }},
		)
	}
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		checks = append(checks, check{"codecs", codec, func() { s.codec(codec) }})
	}
	return append(checks,
		check{"admin", "a topic's config changes", s.changeConfig},
		check{"admin", "a group is listed, and described with its member", s.inspectGroup},
		check{"produce", "each partition numbers its records in order", s.numbering},
		check{"consume", "keys, headers, timestamps and nulls come back", s.fields},
		check{"consume", "a timestamp finds its offset", s.timestampLookup},
		check{"transactions", "a commit shows on every partition", s.commit},
		check{"transactions", "read_committed never sees an open or aborted transaction", s.abort},
		check{"transactions", "a successor fences the old producer", s.fencing},
	)
}

func text(value string) record {
	return record{value: []byte(value)}
}

func oneEach(value string, partitions ...int32) (records []record) {
	for _, partition := range partitions {
		records = append(records, record{partition: partition, value: []byte(value)})
	}
	return records
}

func values(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.value))
	}
	return texts
}

// positions gives each record as `partition@offset=value`, sorted as text.
func positions(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, fmt.Sprintf("%d@%d=%s", r.partition, r.offset, r.value))
	}
	slices.Sort(texts)
	return texts
}

func (s scenarios) produce(topic string, records ...record) []int64 {
	writer := s.producer(producerOptions{})
	defer writer.close()
	return writer.send(topic, records...)
}

func (s scenarios) alone(topic string) memberOptions {
	return memberOptions{topic: topic, group: unique("group"), mode: "eager"}
}

func (s scenarios) read(options memberOptions, count int) []record {
	reader := s.member(options)
	defer reader.close()
	return reader.take(count)
}

func (s scenarios) changeConfig() {
	topic := s.createTopic(1)
	expect(s.topicConfig(topic, "retention.bytes"), "-1")
	s.setTopicConfig(topic, "retention.bytes", "5000000")
	eventually("the new value", func() bool { return s.topicConfig(topic, "retention.bytes") == "5000000" })
}

func (s scenarios) inspectGroup() {
	from := s.alone(s.createTopic(1))
	reader := s.member(from)
	defer reader.close()
	eventually("an assignment", func() bool { return len(reader.partitions()) == 1 })
	expect(slices.Contains(s.listGroups(), from.group), true)
	expect(s.describeGroup(from.group), groupDescription{"Stable", "range", 1})
}

func (s scenarios) numbering() {
	topic := s.createTopic(2)
	var records []record
	var offsets []int64
	for i := range int64(200) {
		records = append(records, record{partition: int32(i % 2), offset: i / 2, value: fmt.Append(nil, i)})
		offsets = append(offsets, i/2)
	}
	expect(s.produce(topic, records...), offsets)
	expect(positions(s.read(s.alone(topic), 200)), positions(records))
}

func (s scenarios) fields() {
	topic, nowMs := s.createTopic(1), time.Now().UnixMilli()
	headers := [][2]string{{"trace", "1"}, {"trace", "2"}}
	records := []record{
		{offset: 0, timestampMs: nowMs - 5, key: []byte("ключ"), value: []byte{0, 255}, headers: headers},
		{offset: 1, timestampMs: nowMs - 9, key: []byte("tombstone")},
		{offset: 2, timestampMs: nowMs, value: bytes.Repeat([]byte("x"), 500_000)},
	}
	s.produce(topic, records...)
	expect(s.read(s.alone(topic), 3), records)
}

func (s scenarios) timestampLookup() {
	topic, startMs := s.createTopic(1), time.Now().UnixMilli()-5000
	var records []record
	for i := range int64(5) {
		records = append(records, record{timestampMs: startMs + 1000*i})
	}
	s.produce(topic, records...)
	var offsets []int64
	for _, deltaMs := range []int64{0, 1500, 4000, 4001} {
		offsets = append(offsets, s.offsetAt(topic, startMs+deltaMs))
	}
	expect(offsets, []int64{0, 2, 4, -1})
}

func (s scenarios) codec(codec string) {
	from := s.alone(s.createTopic(1))
	from.codec = codec
	var records []record
	for i := range 100 {
		records = append(records, record{value: bytes.Repeat(fmt.Append(nil, i, " "), 1000)})
	}
	writer := s.producer(producerOptions{codec: codec})
	defer writer.close()
	writer.send(from.topic, records...)
	expect(values(s.read(from, 100)), values(records))
}

func (s scenarios) rebalance(mode string) {
	from := memberOptions{topic: s.createTopic(4), group: unique("group"), mode: mode}
	first := s.member(from)
	defer first.close()
	eventually("the first member to own every partition", func() bool { return len(first.partitions()) == 4 })
	s.shareWithSecond(first, from)
	eventually("the first member to take over", func() bool { return len(first.partitions()) == 4 })
	s.produce(from.topic, oneEach("alone", 0, 1, 2, 3)...)
	expect(positions(first.take(4)), []string{"0@1=alone", "1@1=alone", "2@1=alone", "3@1=alone"})
}

func (s scenarios) shareWithSecond(first member, from memberOptions) {
	second := s.member(from)
	defer second.close()
	eventually("two partitions each", func() bool { return len(first.partitions()) == 2 && len(second.partitions()) == 2 })
	expect(slices.Sorted(slices.Values(append(first.partitions(), second.partitions()...))), []int32{0, 1, 2, 3})
	s.produce(from.topic, oneEach("shared", 0, 1, 2, 3)...)
	for _, reader := range []member{first, second} {
		expect(positions(reader.take(2)), positions(oneEach("shared", reader.partitions()...)))
		reader.commit()
	}
}

func (s scenarios) resume(mode string) {
	from := memberOptions{topic: s.createTopic(1), group: unique("group"), mode: mode}
	s.produce(from.topic, text("a"), text("b"))
	reader := s.member(from)
	expect(values(reader.take(2)), []string{"a", "b"})
	reader.commit()
	s.produce(from.topic, text("uncommitted"))
	expect(values(reader.take(1)), []string{"uncommitted"})
	reader.close()
	expect(positions(s.read(from, 1)), []string{"0@2=uncommitted"})
}

func (s scenarios) commit() {
	topic := s.createTopic(2)
	writer := s.producer(producerOptions{transactionalID: unique("txn")})
	defer writer.close()
	for _, value := range []string{"first", "second"} {
		writer.begin()
		writer.send(topic, oneEach(value, 0, 1)...)
		must(writer.end(true))
	}
	// A marker takes offset 1.
	expect(positions(s.read(s.alone(topic), 4)), []string{"0@0=first", "0@2=second", "1@0=first", "1@2=second"})
}

func (s scenarios) abort() {
	topic := s.createTopic(1)
	s.produce(topic, text("before"))
	writer := s.producer(producerOptions{transactionalID: unique("txn")})
	defer writer.close()
	writer.begin()
	writer.send(topic, text("inside"))
	s.produce(topic, text("after"))
	everything := s.alone(topic)
	everything.uncommitted = true
	expect(values(s.read(everything, 3)), []string{"before", "inside", "after"})
	reader := s.member(s.alone(topic))
	defer reader.close()
	expect(values(reader.take(1)), []string{"before"})
	must(writer.end(false))
	expect(values(reader.take(1)), []string{"after"})
}

func (s scenarios) commitOne(topic, transactionalID, value string) {
	writer := s.producer(producerOptions{transactionalID: transactionalID})
	defer writer.close()
	writer.begin()
	writer.send(topic, text(value))
	must(writer.end(true))
}

func (s scenarios) fencing() {
	topic, id := s.createTopic(1), unique("txn")
	old := s.producer(producerOptions{transactionalID: id})
	defer old.close()
	old.begin()
	old.send(topic, text("old"))
	s.commitOne(topic, id, "new")
	if err := old.end(true); !s.isFenced(err) {
		panic(fmt.Sprint("expected the old producer to be fenced, got ", err))
	}
	expect(values(s.read(s.alone(topic), 1)), []string{"new"})
}

func (s scenarios) relayOffsets(mode string) {
	from := memberOptions{topic: s.createTopic(1), group: unique("group"), mode: mode}
	sink, id := s.createTopic(1), unique("txn")
	s.produce(from.topic, text("a"), text("b"))
	for _, commit := range []bool{false, true} {
		expect(values(s.relay(from, 2, sink, id, commit)), []string{"a", "b"})
	}
	// This transaction cannot start until the one before has reached the group.
	s.commitOne(from.topic, id, "c")
	expect(values(s.read(from, 1)), []string{"c"})
	expect(positions(s.read(s.alone(sink), 2)), []string{"0@3=a", "0@4=b"})
}
