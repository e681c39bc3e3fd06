bodies:
  - { queues: ["orders.*"], protobuf: { file: shop/order.proto, type: shop.Order } }
