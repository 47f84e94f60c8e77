# Made-up orders to a CSV file and a SQLite table: tranche run examples/orders/job.yaml
name: orders

source:
  file: orders.csv
  # The other columns stay text, so zip keeps its leading zeros.
  types: {order_id: int, quantity: int, unit_price: decimal, ordered_at: timestamp}

transform:
  filter: status != "cancelled"
  fields:
    id: order_id
    customer: customer
    country: upper(country)
    zip: zip
    total: quantity * unit_price
    day: date(ordered_at)

totals:
  revenue: sum(quantity * unit_price)
expect: [read > 0]

chunking: {size: 50}
errors: {max_rejects: 1%} # One order has the quantity "two".

targets:
  archive:
    file: out/orders.csv
  large:
    database: sqlite:out/shop.db
    table: large_orders
    create: true
    mode: upsert
    key: [id]
    filter: total >= 500
