# A nightly fan-out: orders from a database to three REST endpoints and two queues.
# `go run ./examples/nightly` runs it against stand-ins on this machine.
name: nightly
source:
  database: "${ORDERS_URL}"
  table: orders
  page_size: 5000
  types: {unit_price: decimal, ordered_at: timestamp}
transform:
  fields:
    id: order_id
    customer: first_name + " " + last_name
    email: lower(email)
    country: upper(country)
    sku: sku
    total: quantity * unit_price
    status: status
    day: date(ordered_at)
totals:
  revenue: sum(quantity * unit_price)
expect: [read > 0]
chunking: {size: 5000, threads: 20}
targets:
  billing: {rest: "${API_URL}/billing", batch: 500, idempotent: true, auth: {bearer: "${API_TOKEN}"}}
  shipping: {rest: "${API_URL}/shipping", batch: 500, idempotent: true, auth: {bearer: "${API_TOKEN}"}}
  crm: {rest: "${API_URL}/crm", batch: 500, idempotent: true, auth: {bearer: "${API_TOKEN}"}}
  events: {sqs: "${QUEUES_URL}/events", idempotent: true}
  # RabbitMQ would be: {rabbitmq: "${BROKER_URL}", queue: audit}
  audit: {sqs: "${QUEUES_URL}/audit.fifo", group: country}
