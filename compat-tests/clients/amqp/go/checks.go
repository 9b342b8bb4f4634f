package main

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var checks = []check{
	{"publish", "confirms arrive for every message", func(s *scene) {
		const count = 1000
		queue, confirms := s.queue(nil), s.NotifyPublish(make(chan amqp.Confirmation, count))
		for range count {
			must(s.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
		}
		for tag := range uint64(count) {
			expect(next(confirms), amqp.Confirmation{DeliveryTag: tag + 1, Ack: true})
		}
		expect(got(s.QueuePurge(queue, false)), count)
	}},
	{"publish", "a return comes before its ack", func(s *scene) {
		returns := s.NotifyReturn(make(chan amqp.Return, 1))
		expect(s.send(unique(), "lost"), true)
		expect(len(returns), 1)
		expect(next(returns).ReplyText, "NO_ROUTE")
	}},
	{"publish", "field types come back", func(s *scene) {
		queue := s.queue(nil)
		headers := amqp.Table{
			"i8": int8(-1), "u8": byte(200), "i16": int16(-2), "i32": int32(3), "i64": int64(4), "f32": float32(1.5),
			"bytes": []byte{0, 255}, "decimal": amqp.Decimal{Scale: 2, Value: 125}, "time": time.Unix(17, 0), "nil": nil,
		}
		must(s.Publish("", queue, false, false, amqp.Publishing{Headers: headers}))
		expect(next(s.consume(queue, nil)).Headers, headers)
	}},
	{"publish", "a rollback drops what was published", func(s *scene) {
		queue, channel := s.queue(nil), got(s.connection.Channel())
		must(channel.Tx())
		for number, end := range []func() error{channel.TxRollback, channel.TxCommit} {
			must(channel.Publish("", queue, false, false, amqp.Publishing{MessageId: fmt.Sprint(number)}))
			must(end())
		}
		expect(next(s.consume(queue, nil)).MessageId, "1")
	}},
	{"routing", "no-wait declarations take effect in order", func(s *scene) {
		exchange, queue := unique(), unique()
		must(s.ExchangeDeclare(exchange, "x-consistent-hash", false, true, false, true, nil))
		got(s.QueueDeclare(queue, false, false, true, true, nil))
		must(s.QueueBind(queue, "1", exchange, true, nil))
		must(s.Publish(exchange, "any", false, false, amqp.Publishing{}))
		expect(next(s.consume(queue, nil)).Exchange, exchange)
	}},
	{"consume", "an exclusive consumer shuts others out", func(s *scene) {
		queue, other := s.queue(nil), got(s.connection.Channel())
		closes := other.NotifyClose(make(chan *amqp.Error, 1))
		got(s.Consume(queue, "", false, true, false, false, nil))
		_, err := other.Consume(queue, "", false, false, false, false, nil)
		expect(err != nil, true)
		expect(next(closes).Code, amqp.AccessRefused)
	}},
	{"RPC", "direct reply-to", func(s *scene) {
		const replyTo = "amq.rabbitmq.reply-to"
		queue, client := s.queue(nil), got(s.connection.Channel())
		replies := got(client.Consume(replyTo, "", true, false, false, false, nil))
		must(client.Publish("", queue, false, false, amqp.Publishing{ReplyTo: replyTo}))
		must(s.Publish("", next(s.consume(queue, nil)).ReplyTo, false, false, amqp.Publishing{CorrelationId: "7"}))
		expect(next(replies).CorrelationId, "7")
	}},
	{"queues", "overflow is nacked and dead-lettered", func(s *scene) {
		dead := s.queue(nil)
		queue := s.queue(amqp.Table{
			amqp.QueueMaxLenBytesArg: 5, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublishDLX,
			"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead,
		})
		expect([]bool{s.send(queue, "kept"), s.send(queue, "refused")}, []bool{true, false})
		letter := next(s.consume(dead, nil))
		expect([]any{string(letter.Body), letter.Headers["x-first-death-reason"]}, []any{"refused", "maxlen"})
	}},
	{"queues", "a quorum queue counts deliveries", func(s *scene) {
		queue := s.queue(amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
		s.send(queue, "job")
		deliveries := s.consume(queue, nil)
		must(next(deliveries).Reject(true))
		again := next(deliveries)
		expect([]any{again.Redelivered, again.Headers["x-delivery-count"]}, []any{true, int64(1)})
	}},
	{"queues", "a stream is read from its end, or from a time", func(s *scene) {
		queue := s.queue(amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeStream})
		s.send(queue, "old")
		must(s.Qos(10, 0, false))
		fromEnd := s.consume(queue, nil)
		fromTime := s.consume(queue, amqp.Table{"x-stream-offset": time.Now().Add(-time.Hour)})
		s.send(queue, "new")
		expect([]string{string(next(fromEnd).Body), string(next(fromTime).Body)}, []string{"new", "old"})
	}},
}
