// A Go consumer on a queue that Lazaret declared. See docs/other-languages.md.
//
//	lazaret apply queues.yaml
//	LEDGER=closed go run main.go    # rejects every order into invoices.dlq
//	lazaret replay invoices.dlq
//	go run main.go
package main

import (
	"errors"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const queue = "invoices"

func main() {
	log.Fatal(consume(os.Getenv("AMQP_URL")))
}

func consume(url string) error {
	connection, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}

	// Passively: QueueDeclare would have to repeat every argument that `lazaret apply` set,
	// or the broker closes the channel with 406 PRECONDITION_FAILED.
	if _, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil {
		return fmt.Errorf("run `lazaret apply queues.yaml` first: %w", err)
	}
	if err := channel.Qos(10, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}

	for delivery := range deliveries {
		if failure := invoice(delivery); failure != nil {
			// The broker records no error, so this line is the only trace of it.
			log.Printf("rejecting %s: %v", delivery.MessageId, failure)
			// Without requeue, the broker moves the message to invoices.dlq.
			err = delivery.Reject(false)
		} else {
			err = delivery.Ack(false)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("the broker ended the subscription")
}

func invoice(delivery amqp.Delivery) error {
	if os.Getenv("LEDGER") == "closed" {
		return errors.New("the ledger is closed")
	}
	fmt.Printf("invoiced %s %s\n", delivery.RoutingKey, delivery.Body)
	return nil
}
