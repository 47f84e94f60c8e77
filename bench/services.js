// The peers of the service benchmarks: what one would write with each service's usual client.
// Each makes calls of the same size as Tranche's, as many at once. Usage: node peer.js KIND URL
const fs = require('fs');
const [kind, url] = process.argv.slice(2);

async function* batches(size, map = (order) => order) {
  let batch = [];
  for await (const order of fs.createReadStream('orders.csv').pipe(require('csv-parse').parse({ columns: true }))) {
    if (batch.push(map(order)) === size) {
      yield batch;
      batch = [];
    }
  }
  if (batch.length) yield batch;
}

const inParallel = (workers, queue, use) => Promise.all(Array.from({ length: workers }, async () => {
  for await (const batch of queue) await use(batch);
}));

const out = fs.openSync('peer.jsonl', 'w');
const save = (records) => fs.writeSync(out, records.map((record) => `${JSON.stringify(record)}\n`).join(''));

async function call(address, method, body, headers) {
  const reply = await fetch(address, { method, body, headers: { 'Content-Type': 'application/json', ...headers } });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${reply.status} ${text}`);
  return text && JSON.parse(text);
}

async function soapClient() {
  const soap = require('soap');
  const client = await soap.createClientAsync(`${url}/orders?wsdl`, { endpoint: `${url}/orders` });
  client.setSecurity(new soap.WSSecurity('ann', process.env.SECRET, { hasNonce: true }));
  return client;
}

async function salesforce() {
  const org = new (require('jsforce').Connection)({ oauth2: { loginUrl: url, clientId: 'app', clientSecret: process.env.SECRET }, version: '60.0' });
  await org.authorize({ grant_type: 'client_credentials' });
  return org;
}
const account = (order) => ({ Ext__c: order.order_id, Name: order.email, Phone: order.zip });
const soql = 'SELECT Id, Ext__c, Name, Phone FROM Account';
const polling = { pollInterval: 50, pollTimeout: 60000 };
const saveStream = (stream) => new Promise((resolve, reject) => {
  const records = [];
  stream.on('record', (record) => records.push(record) === 2000 && save(records.splice(0)));
  stream.on('error', reject).on('end', () => resolve(save(records)));
});

// The peer is given its token, and does not log in.
const netSuite = (path, method, body, headers) => call(`${url}/services/rest${path}`, method, JSON.stringify(body), { Authorization: 'Bearer plantedToken', ...headers });

const peers = {
  async 'rest target'() {
    for await (const batch of batches(500)) await call(`${url}/orders`, 'POST', JSON.stringify(batch));
  },
  async 'rest source'() {
    for (let page = { next: 0 }; page.next !== null; save(page.orders)) page = await call(`${url}?cursor=${page.next}`, 'GET');
  },
  async 'soap target'() {
    const client = await soapClient();
    for await (const Order of batches(200, (order) => ({ id: order.order_id, note: order.email }))) await client.ImportAsync({ Order });
  },
  async 'soap source'() {
    const client = await soapClient();
    for (let page = { next: 0 }; page.next !== undefined; save(page.Order)) [page] = await client.ListAsync({ after: page.next });
  },
  async 'salesforce target'() {
    const org = await salesforce();
    for await (const records of batches(200, (order) => ({ attributes: { type: 'Account' }, ...account(order) }))) {
      await org.requestPatch('/composite/sobjects/Account/Ext__c', { records });
    }
  },
  async 'salesforce bulk target'() {
    const org = await salesforce();
    for await (const input of batches(10000, account)) {
      await org.bulk2.loadAndWaitForResults({ object: 'Account', operation: 'upsert', externalIdFieldName: 'Ext__c', input, ...polling });
    }
  },
  async 'salesforce source'() {
    const org = await salesforce();
    let page = await org.query(soql);
    for (save(page.records); !page.done; save(page.records)) page = await org.queryMore(page.nextRecordsUrl);
  },
  async 'salesforce bulk source'() {
    await saveStream(await (await salesforce()).bulk2.query(soql, polling));
  },
  'netsuite target': () => inParallel(4, batches(1), ([order]) => netSuite(`/record/v1/salesOrder/eid:${order.order_id}`, 'PUT', { memo: order.email })),
  async 'netsuite source'() {
    for (let page = { hasMore: true }, from = 0; page.hasMore; from = Number(page.items.at(-1).id) + 1) {
      page = await netSuite('/query/v1/suiteql?limit=1000&offset=0', 'POST', { q: `SELECT id, memo FROM transaction WHERE id >= ${from} ORDER BY id` }, { Prefer: 'transient' });
      save(page.items);
    }
  },
  async 'sqs target'() {
    const sqs = new (require('@aws-sdk/client-sqs').SQS)();
    const entry = (order) => ({
      Id: order.order_id, MessageBody: JSON.stringify(order), MessageAttributes: { id: { DataType: 'String', StringValue: order.order_id } },
    });
    await inParallel(8, batches(10, entry), (Entries) => sqs.sendMessageBatch({ QueueUrl: url, Entries }));
  },
  async 'rabbitmq target'() {
    const connection = await require('amqplib').connect(url);
    const channel = await connection.createConfirmChannel();
    for await (const batch of batches(500)) {
      for (const order of batch) {
        channel.sendToQueue('audit', Buffer.from(JSON.stringify(order)), { persistent: true, mandatory: true, messageId: order.order_id });
      }
      await channel.waitForConfirms();
    }
    await connection.close();
  },
};

peers[kind]().catch((error) => { console.error(error); process.exit(1); });
