# An XML invoice to its lines: tranche run examples/invoices/invoices.yaml
source:
  file: invoice.xml
  node: /Invoice/InvoiceLine
  context:
    invoice: /Invoice/ID
    issued: /Invoice/IssueDate
    supplier: /Invoice/AccountingSupplierParty/Party/PartyName/Name
  types: {issued: date, InvoicedQuantity: decimal, LineExtensionAmount: decimal}
transform:
  fields:
    invoice: invoice
    issued: issued
    supplier: supplier
    line: int(ID)
    item: Item.Name
    quantity: InvoicedQuantity
    unit: InvoicedQuantity["@unitCode"]
    amount: LineExtensionAmount
    currency: LineExtensionAmount["@currencyID"]
    notes: join(Note, "; ")
totals:
  net: sum(LineExtensionAmount)
targets:
  lines: {file: out/lines.csv}
  archive:
    file: out/lines.json
    node: /lines
    head: {exported: "{date}"}
