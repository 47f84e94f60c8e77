# Each CSV file that lands in the folder becomes a file of JSON Lines.
name: demo

source:
  file: s3://tranche-demo/in/orders.csv # what a run without a trigger reads
  types: {order_id: int, quantity: int, unit_price: decimal}

triggers:
  s3: s3://tranche-demo/in/*.csv

transform:
  filter: status != "cancelled"
  fields:
    id: order_id
    customer: first_name + " " + last_name
    total: quantity * unit_price

totals:
  revenue: sum(quantity * unit_price)

chunking: {size: 500, threads: 2}

targets:
  orders: {file: "s3://tranche-demo/out/{file}.jsonl"}
