# One XML file for each record, named after it: tranche run examples/statements/job.yaml
name: statements

source:
  file: accounts.csv
  types: {balance: decimal}

chunking: {size: 1}
chunk_variables: {account: ""}

transform:
  set: {account: number}
  fields:
    number: vars.account
    holder: holder
    balance: balance

targets:
  statements:
    file: out/{vars.account}.xml
    node: /statement/account
