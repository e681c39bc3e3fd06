// A Go consumer that retries through a reject loop, and then parks with its error. See docs/other-languages.md.
//
//	lazaret apply ../../loop.yaml
//	LEDGER=closed go run main.go -attempts 3
//
// With -attempts 1 it parks the first failure, and needs no loop.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const queue, dlq = "invoices", "invoices.dlq"

func main() {
	attempts := flag.Int64("attempts", 3, "how often a message is handled before it is parked")
	flag.Parse()
	connection, err := amqp.Dial(os.Getenv("AMQP_URL"))
	check(err)
	channel, err := connection.Channel()
	check(err)
	check(channel.Confirm(false))
	check(channel.Qos(10, 0, false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, 1))
	returns := channel.NotifyReturn(make(chan amqp.Return, 1))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	check(err)

	for delivery := range deliveries {
		if failure := invoice(delivery); failure != nil {
			count, _, _ := rejections(delivery)
			log.Printf("attempt %d of %s failed: %v", count+1, delivery.MessageId, failure)
			if count+1 < *attempts {
				check(delivery.Reject(false))
				continue
			}
			check(channel.PublishWithContext(context.Background(), "", dlq, true, false, parkedCopy(delivery, failure)))
			// The broker confirms a message that reached no queue too, but returns it first.
			if !(<-confirms).Ack || len(returns) > 0 {
				log.Fatalf("%s is missing or refused the message, which stays in %s", dlq, queue)
			}
		}
		check(delivery.Ack(false))
	}
	log.Fatal("the broker ended the subscription")
}

// rejections gives how often this queue has rejected the message, and the route that it first came by.
func rejections(d amqp.Delivery) (count int64, exchange, routingKey any) {
	deaths, _ := d.Headers["x-death"].([]any)
	for _, entry := range deaths {
		death, _ := entry.(amqp.Table)
		keys, _ := death["routing-keys"].([]any)
		if death["queue"] == queue && death["reason"] == "rejected" && len(keys) > 0 {
			count, _ = death["count"].(int64)
			return count, death["exchange"], keys[0]
		}
	}
	return 0, d.Exchange, d.RoutingKey
}

// parkedCopy leaves out Expiration, which would delete the copy in the DLQ, and UserId, which may be another user's.
func parkedCopy(d amqp.Delivery, failure error) amqp.Publishing {
	count, exchange, routingKey := rejections(d)
	headers := amqp.Table{}
	for name, value := range d.Headers {
		headers[name] = value
	}
	if headers["lazaret-queue"] != queue { // A replayed message has its publisher's route already.
		headers["lazaret-queue"], headers["lazaret-exchange"], headers["lazaret-routing-key"] = queue, exchange, routingKey
	}
	headers["lazaret-error-type"] = fmt.Sprintf("%T", failure)
	headers["lazaret-error-message"] = fmt.Sprintf("%.500s", failure.Error())
	headers["lazaret-attempt"] = fmt.Sprint(count + 1)
	headers["lazaret-reason"] = "exhausted"
	headers["lazaret-failed-at"] = time.Now().UTC().Format(time.RFC3339Nano)
	headers["lazaret-parked-in"] = dlq
	delete(headers, "CC") // It would send the copy to more queues.
	return amqp.Publishing{
		Headers: headers, Body: d.Body, DeliveryMode: amqp.Persistent, Priority: d.Priority,
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Type: d.Type, AppId: d.AppId,
		MessageId: d.MessageId, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Timestamp: d.Timestamp,
	}
}

func invoice(delivery amqp.Delivery) error {
	if os.Getenv("LEDGER") == "closed" {
		return errors.New("the ledger is closed")
	}
	fmt.Printf("invoiced %s\n", delivery.Body)
	return nil
}

// check exits on an error. The broker then takes back every message that was not acked.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
