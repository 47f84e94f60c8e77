// An order service on npm's soap server. It prints its port, and ends when its input does.
// GET /taken returns what it has imported, and DELETE also forgets it. Usage: node soap.js 1.1|1.2 PASSWORD [ORDERS PAGE_SIZE]
const http = require('http');
const soap = require('soap');
const [version, password, listed = 5, pageSize = 2] = process.argv.slice(2);

const element = (name, children) => `<xs:element name="${name}"><xs:complexType><xs:sequence>${children}</xs:sequence></xs:complexType></xs:element>`;
const text = (name) => `<xs:element name="${name}" type="xs:string" minOccurs="0"/>`;
const many = (name, children) => element(name, children).replace('>', ' minOccurs="0" maxOccurs="unbounded">');
const each = (part) => ['Import', 'List'].map(part).join('');
const wsdl = `<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
    xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:tns="urn:orders" targetNamespace="urn:orders">
  <types><xs:schema targetNamespace="urn:orders" elementFormDefault="qualified">
    ${element('Import', many('Order', text('id') + text('note')))}
    ${element('ImportResponse', many('Result', text('ok') + text('number') + text('error')))}
    ${element('List', text('after'))}
    ${element('ListResponse', many('Order', text('id') + text('note')) + text('next'))}
  </xs:schema></types>
  ${each((op) => `<message name="${op}In"><part name="body" element="tns:${op}"/></message><message name="${op}Out"><part name="body" element="tns:${op}Response"/></message>`)}
  <portType name="Orders">${each((op) => `<operation name="${op}"><input message="tns:${op}In"/><output message="tns:${op}Out"/></operation>`)}</portType>
  <binding name="Binding" type="tns:Orders"><soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
    ${each((op) => `<operation name="${op}"><soap:operation soapAction="urn:${op}"/><input><soap:body use="literal"/></input><output><soap:body use="literal"/></output></operation>`)}
  </binding>
  <service name="Service"><port name="Port" binding="tns:Binding"><soap:address location="http://127.0.0.1/orders"/></port></service>
</definitions>`;

const faults = {
  client: { faultcode: 'soap:Client.Data', faultstring: 'bad order', statusCode: 500 },
  sender: { Code: { Value: 'soap:Sender' }, Reason: { Text: 'bad order' } }, // on 200
  server: { Code: { Value: 'soap:Receiver' }, Reason: { Text: 'out of order' }, statusCode: 500 },
  header: { faultcode: 'soap:MustUnderstand', faultstring: 'unknown header', statusCode: 500 },
};
const taken = [];
const service = { Service: { Port: {
  Import({ Order }) {
    const orders = [].concat(Order);
    const bad = orders.find((order) => faults[order.note]);
    if (bad) throw { Fault: { ...faults[bad.note] } };
    taken.push(orders.filter((order) => order.note !== 'late').map((order) => `${order.id} ${order.note}`));
    return { Result: orders.map((order) => (order.note === 'late' ? { ok: false, error: 'too late' } : { ok: true, number: `N${order.id}` })) };
  },
  List(request) {
    const after = Number(request?.after || 0);
    const next = Math.min(after + Number(pageSize), listed);
    const Order = Array.from({ length: next - after }, (_, i) => ({ id: after + i + 1, note: 'a & b' }));
    return next < listed ? { Order, next } : { Order };
  },
} } };

const nonces = new Set();
function authenticate(security) {
  const { Username, Password, Nonce, Created } = security?.UsernameToken ?? {};
  if (Username !== 'ann' || nonces.has(Nonce.$value) || Math.abs(Date.now() - Date.parse(Created)) > 300000) return false;
  nonces.add(Nonce.$value);
  const digested = Password.attributes.Type.endsWith('#PasswordDigest');
  return Password.$value === (digested ? soap.passwordDigest(Nonce.$value, Created, password) : password);
}

const server = http.createServer((request, response) => response.end(JSON.stringify(request.method === 'DELETE' ? taken.splice(0) : taken)));
server.listen(0, '127.0.0.1', () => {
  const callback = () => console.log(server.address().port);
  soap.listen(server, { path: '/orders', services: service, xml: wsdl, forceSoap12Headers: version === '1.2', callback }).authenticate = authenticate;
});
process.stdin.on('end', () => process.exit()).resume();
