<?php
// Symfony Messenger with one retry and a failure transport, wired as FrameworkBundle wires it.
// `app.php send ORDER...` dispatches. `app.php work COUNT` takes COUNT deliveries, which fail unless LEDGER is "open".

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\AmqpTransportFactory;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\EventListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Transport\Serialization;
use Symfony\Component\Messenger\Worker;
use Symfony\Component\Serializer\Encoder\JsonEncoder;
use Symfony\Component\Serializer\Normalizer;
use Symfony\Component\Serializer\Serializer;

foreach (['Messenger', 'Messenger/Bridge/Amqp', 'EventDispatcher', 'ErrorHandler', 'Serializer', 'PropertyAccess'] as $component) {
    require_once "Symfony/Component/$component/autoload.php";
}
require_once 'Psr/Container/autoload.php';

class Invoice
{
    public function __construct(public int $order)
    {
    }
}

/** Gives the same service for every transport's name. */
function locatorOf(object $service): ContainerInterface
{
    return new class($service) implements ContainerInterface {
        public function __construct(private object $service)
        {
        }

        public function get(string $id): object
        {
            return $this->service;
        }

        public function has(string $id): bool
        {
            return true;
        }
    };
}

$serializer = getenv('SERIALIZER') === 'php' ? new Serialization\PhpSerializer() : new Serialization\Serializer(new Serializer([
    new Serialization\Normalizer\FlattenExceptionNormalizer(),
    new Normalizer\DateTimeNormalizer(),
    new Normalizer\ArrayDenormalizer(),
    new Normalizer\ObjectNormalizer(),
], [new JsonEncoder()]));

[$invoices, $failed] = array_map(function (string $name) use ($serializer) {
    $transport = (new AmqpTransportFactory())->createTransport(getenv('AMQP_URL')."/$name", ['confirm_timeout' => 30], $serializer);
    $transport->setup();

    return $transport;
}, ['invoices', 'failed']);

if ($argv[1] === 'send') {
    foreach (array_slice($argv, 2) as $order) {
        $invoices->send(new Envelope(new Invoice((int) $order)));
    }
    exit;
}

$handler = function (Invoice $invoice) {
    if (getenv('LEDGER') !== 'open') {
        echo "failed $invoice->order\n";
        throw new RuntimeException('the ledger is '.getenv('LEDGER'));
    }
    echo "invoiced $invoice->order\n";
};
$bus = new MessageBus([
    new Middleware\RejectRedeliveredMessageMiddleware(),
    new Middleware\FailedMessageProcessingMiddleware(),
    new Middleware\HandleMessageMiddleware(new HandlersLocator([Invoice::class => [$handler]])),
]);
$events = new EventDispatcher();
$events->addSubscriber(new EventListener\AddErrorDetailsStampListener());
$events->addSubscriber(new EventListener\SendFailedMessageForRetryListener(locatorOf($invoices), locatorOf(new MultiplierRetryStrategy(1, 50))));
$events->addSubscriber(new EventListener\SendFailedMessageToFailureTransportListener(locatorOf($failed)));
$events->addSubscriber(new EventListener\StopWorkerOnMessageLimitListener((int) $argv[2]));
$events->addSubscriber(new EventListener\StopWorkerOnTimeLimitListener(30));
(new Worker(['async' => $invoices], $bus, $events))->run(['sleep' => 20000]);
