package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A driver gives one client library the few calls that the checks make.
type driver interface {
	module() string
	groupModes() []string
	createTopic(partitions int32) string
	topicConfig(topic, name string) string
	setTopicConfig(topic, name, value string)
	listGroups() []string
	describeGroup(name string) groupDescription
	producer(options producerOptions) producer
	member(options memberOptions) member
	// offsetAt returns -1 if no record of partition 0 is that late.
	offsetAt(topic string, timestampMs int64) int64
	// relay joins a group, takes `count` records, and writes them to `sink` in one transaction with their offsets.
	relay(from memberOptions, count int, sink, transactionalID string, commit bool) []record
	isFenced(err error) bool
}

type groupDescription struct {
	state, assignor string
	members         int
}

type producerOptions struct{ codec, transactionalID string }

type memberOptions struct {
	topic, group, mode string
	uncommitted        bool
	// The codec that every batch must have, for a client that can tell.
	codec string
}

type producer interface {
	send(topic string, records ...record) (offsets []int64)
	begin()
	end(commit bool) error
	close()
}

type member interface {
	take(count int) []record
	partitions() []int32
	commit()
	close()
}

type record struct {
	partition           int32
	offset, timestampMs int64
	key, value          []byte
	headers             [][2]string
}

// An inbox is what a member's background goroutines have seen.
type inbox struct {
	lock    sync.Mutex
	records []record
	owned   map[int32]bool
	failure error
}

func newInbox() *inbox {
	return &inbox{owned: map[int32]bool{}}
}

func (in *inbox) locked(action func()) {
	in.lock.Lock()
	defer in.lock.Unlock()
	action()
}

func (in *inbox) add(received record) {
	in.locked(func() { in.records = append(in.records, received) })
}

func (in *inbox) fail(err error) {
	in.locked(func() { in.failure = err })
}

func (in *inbox) own(partitions ...int32) {
	in.locked(func() {
		for _, partition := range partitions {
			in.owned[partition] = true
		}
	})
}

func (in *inbox) disown(partitions ...int32) {
	in.locked(func() {
		for _, partition := range partitions {
			delete(in.owned, partition)
		}
	})
}

func (in *inbox) partitions() (owned []int32) {
	in.locked(func() {
		must(in.failure)
		owned = slices.Sorted(maps.Keys(in.owned))
	})
	return owned
}

// take waits for `count` records, and returns all that have come, so that a surplus shows.
func (in *inbox) take(count int) (taken []record) {
	eventually(fmt.Sprint(count, " records"), func() bool {
		in.locked(func() {
			must(in.failure)
			taken, in.records = append(taken, in.records...), nil
		})
		return len(taken) >= count
	})
	return taken
}
