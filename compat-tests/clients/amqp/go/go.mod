module headrace/amqp-clients

go 1.26.0

require github.com/rabbitmq/amqp091-go v1.17.0
