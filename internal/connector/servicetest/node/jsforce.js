// Uses the test org as jsforce uses Salesforce, and prints what it saw. Usage: node jsforce.js URL SECRET
const { Connection } = require('jsforce');
const [loginUrl, clientSecret] = process.argv.slice(2);

async function main() {
  const org = new Connection({ oauth2: { loginUrl, clientId: 'app', clientSecret }, version: '60.0' });
  await org.authorize({ grant_type: 'client_credentials' });
  const accounts = org.sobject('Account');
  const outcomes = (results) => results.map((result) => (result.success ? 'ok' : result.errors[0].statusCode)).join();

  const created = await accounts.create([{ Name: 'a' }, { Name: 'b' }, { Phone: '1' }]);
  console.log('create', outcomes(created));
  console.log('update', outcomes(await accounts.update([{ Id: created[0].id, Phone: '2' }])));
  console.log('destroy', outcomes(await accounts.destroy([created[1].id])));
  const tooMany = Array.from({ length: 201 }, () => ({ Name: 'x' }));
  console.log('201', await accounts.create(tooMany).catch((error) => error.errorCode));
  const records = [{ attributes: { type: 'Account' }, Ext__c: 'u', Name: 'c' }];
  console.log('upsert', outcomes(await org.requestPatch('/composite/sobjects/Account/Ext__c', { records })));

  const input = Array.from({ length: 2500 }, (_, i) => ({ Ext__c: `k${i}`, Name: i ? 'n, "n"' : null }));
  const job = await org.bulk2.loadAndWaitForResults({ object: 'Account', operation: 'upsert', externalIdFieldName: 'Ext__c', input, pollInterval: 10, pollTimeout: 60000 });
  console.log('bulk', job.successfulResults.length, job.failedResults.map((row) => `${row.Ext__c} ${row.sf__Error.split(':')[0]}`).join());

  const all = await org.query('SELECT Id, Name FROM Account', { autoFetch: true, maxFetch: 10000 });
  console.log('query', all.records.length, all.records[0].Name);
  let read = 0;
  const stream = await org.bulk2.query('SELECT Id, Name FROM Account', { pollInterval: 10, pollTimeout: 60000 });
  await new Promise((resolve, reject) => stream.on('record', () => read++).on('error', reject).on('end', resolve));
  console.log('bulk query', read);
}

main().catch((error) => { console.error(error); process.exit(1); });
