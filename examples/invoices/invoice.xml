<?xml version="1.0" encoding="UTF-8"?>
<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"
         xmlns:cac="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
         xmlns:cbc="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
  <cbc:ID>INV-0042</cbc:ID>
  <cbc:IssueDate>2026-03-08</cbc:IssueDate>
  <cac:AccountingSupplierParty>
    <cac:Party>
      <cac:PartyName><cbc:Name>Nuts &amp; Bolts GmbH</cbc:Name></cac:PartyName>
    </cac:Party>
  </cac:AccountingSupplierParty>
  <cac:InvoiceLine>
    <cbc:ID>1</cbc:ID>
    <cbc:InvoicedQuantity unitCode="H87">200</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="EUR">22.00</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>Hex bolt, M8</cbc:Name></cac:Item>
  </cac:InvoiceLine>
  <cac:InvoiceLine>
    <cbc:ID>2</cbc:ID>
    <cbc:Note>Cut to length</cbc:Note>
    <cbc:Note>Galvanised</cbc:Note>
    <cbc:InvoicedQuantity unitCode="MTR">2.5</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="EUR">10.25</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>Threaded rod</cbc:Name></cac:Item>
  </cac:InvoiceLine>
  <cac:InvoiceLine>
    <cbc:ID>3</cbc:ID>
    <cbc:Note>Express</cbc:Note>
    <cbc:InvoicedQuantity unitCode="C62">1</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="EUR">7.90</cbc:LineExtensionAmount>
    <cac:Item><cbc:Name>Delivery</cbc:Name></cac:Item>
  </cac:InvoiceLine>
</Invoice>
