package job

import "time"

// Calls bounds the calls that a source or target makes to a service or queue.
type Calls struct {
	// Rate is the most calls a second, for the whole run. Default: no limit.
	Rate float64 `yaml:"rate"`
	// Timeout is the longest that one call may take. Default: 60s.
	Timeout time.Duration `yaml:"timeout"`
	// Retries is how often a call that failed for a passing reason is made again. Default: 8.
	Retries *int `yaml:"retries"`
	// Backoff is the longest wait before the first retry. It doubles with each, up to 30s. Default: 250ms.
	Backoff time.Duration `yaml:"backoff"`
}

// Sending holds the settings that all service and queue targets share.
type Sending struct {
	// Batch is the most rows in one call. Default: the service's limit, or for REST and SOAP the whole chunk.
	Batch int `yaml:"batch"`
	// Key names the columns that identify a row.
	Key []string `yaml:"key"`
	// Results is a file that pairs each row's key with the id that the service returned. Default: none.
	Results string `yaml:"results"`
	// GiveUpAfter fails the run if so many records at its start are all refused, or never if 0.
	// Default: 100, or more than errors.max_rejects allows; 1,000 if that is all.
	GiveUpAfter *int64 `yaml:"give_up_after"`
	Calls       `yaml:",inline"`
}

// HTTP holds what every request to a REST or SOAP service carries.
type HTTP struct {
	// Headers are added to each request.
	Headers Named[string] `yaml:"headers"`
	// Auth is how to log in. Default: not at all.
	Auth Auth `yaml:"auth"`
}

// Auth is one of: a user name and password, a bearer token, an API key, or OAuth2 client credentials.
type Auth struct {
	// Username is sent with the password, by basic authentication.
	Username string `yaml:"username"`
	// Password goes with the user name.
	Password string `yaml:"password" secret:"true"`
	// Bearer is a fixed bearer token.
	Bearer string `yaml:"bearer" secret:"true"`
	// APIKey is sent in a header or a query parameter.
	APIKey string `yaml:"api_key" secret:"true"`
	// Header is the header that holds the API key. Default: X-API-Key.
	Header string `yaml:"header"`
	// Param is the query parameter that holds the API key, in place of a header.
	Param string `yaml:"param"`
	// TokenURL is where OAuth2 client credentials are exchanged for a token.
	TokenURL string `yaml:"token_url"`
	// ClientID identifies the OAuth2 client.
	ClientID string `yaml:"client_id"`
	// ClientSecret is the OAuth2 client's password.
	ClientSecret string `yaml:"client_secret" secret:"true"`
	// Scopes are asked for with the token.
	Scopes []string `yaml:"scopes"`
	// Audience is asked for with the token, where the server needs one.
	Audience string `yaml:"audience"`
}

// Reply says where a successful reply tells what became of each row. Paths are written /a/b.
type Reply struct {
	// Node is the path of the results, one for each row and in the same order. Default: the reply itself.
	Node string `yaml:"node"`
	// ID is the path, within a result, of the id that the service gave the row.
	ID string `yaml:"id"`
	// OK is the path, within a result, of a value that is true, ok, success or a 2xx status if the row was taken.
	OK string `yaml:"ok"`
	// Error is the path, within a result, of the reason for a refusal. Without ok, any reason refuses the row.
	Error string `yaml:"error"`
	// Index is the path, within a result, of its row's position in the call, from 0. Rows without a result were then taken.
	Index string `yaml:"index"`
	// Refusals lists more HTTP statuses, or SOAP fault codes, that mean bad data and that nothing was applied.
	Refusals []string `yaml:"refusals"`
}

// Paging says how a source asks for its next page.
type Paging struct {
	// By is how pages are named. Default: link.
	By string `yaml:"by" enum:"link,cursor,offset,page,none"`
	// Next is the path, in a reply, of the next page's link or cursor. Default for a link: the Link header.
	Next string `yaml:"next"`
	// Param is the query parameter that takes the cursor, offset or page number. Default: the word in `by`.
	Param string `yaml:"param"`
	// First is the first offset or page number. Default: offset 0, page 1.
	First *int64 `yaml:"first"`
}

// RESTSource reads records from the pages of an HTTP API.
type RESTSource struct {
	// URL is the address of the first page.
	URL string `yaml:"rest"`
	// Body is JSON that is sent by POST, for an API that is not read by GET.
	Body string `yaml:"body"`
	// Node is the path of the records in a reply, such as /data/orders. Default: the highest repeating node.
	Node string `yaml:"node"`
	// Paging says how to ask for the next page. Default: by the Link header.
	Paging Paging `yaml:"paging"`
	HTTP   `yaml:",inline"`
	Calls  `yaml:",inline"`
}

// RESTTarget sends rows to an HTTP API.
type RESTTarget struct {
	// URL is the address to call. With a {column} in it, each row is a call of its own.
	URL string `yaml:"rest"`
	// Method is the HTTP method. Default: POST.
	Method string `yaml:"method" enum:"POST,PUT,PATCH,DELETE"`
	// Format is the format of the body. Default: json.
	Format string `yaml:"format" enum:"json,jsonl,xml"`
	// Node is the path of the rows in the body, such as /data/orders. Default: a JSON array.
	Node string `yaml:"node"`
	// Single sends each row in a call of its own, as a bare object. Default: true with a {column} in the URL.
	Single  bool `yaml:"single"`
	Wrapper `yaml:",inline"`
	Repeat  `yaml:",inline"`
	// Reply says where the reply tells of each row. Default: a 2xx status means that all were taken.
	Reply   Reply `yaml:"reply"`
	HTTP    `yaml:",inline"`
	Sending `yaml:",inline"`
}

// Wrapper says what a request's body holds beside its rows.
type Wrapper struct {
	// Namespaces maps prefixes to XML namespaces, with `default` for names without a prefix. Default: none.
	Namespaces Named[string] `yaml:"namespaces"`
	// Head holds fields that each body has in its root, before the rows.
	Head Named[Literal] `yaml:"head"`
}

// Repeat says what happens when a REST or SOAP service gets a call twice.
type Repeat struct {
	// Idempotent says that the service applies a repeated call once. Each call then carries an idempotency key,
	// and is sent again if its answer is lost. Default: false, so such records are in doubt.
	Idempotent bool `yaml:"idempotent"`
	// IdempotencyHeader is the header that holds that key. Default: Idempotency-Key.
	IdempotencyHeader string `yaml:"idempotency_header"`
	// Mode is upsert if the service replaces the record that has the same key. Default: upsert for PUT and DELETE, else insert.
	Mode string `yaml:"mode" enum:"insert,upsert"`
}

// SOAP holds what a SOAP source and target share.
type SOAP struct {
	// Version is the SOAP version. Default: 1.1.
	Version string `yaml:"version" enum:"1.1,1.2"`
	// Action is the operation's SOAP action. Default: empty.
	Action string `yaml:"action"`
	// Header is XML that is put in the envelope's Header.
	Header string `yaml:"soap_header"`
	// Security adds a WS-Security UsernameToken.
	Security WSSecurity `yaml:"security"`
	HTTP     `yaml:",inline"`
}

// WSSecurity is a WS-Security UsernameToken.
type WSSecurity struct {
	// Username is the token's user.
	Username string `yaml:"username"`
	// Password is the user's password.
	Password string `yaml:"password" secret:"true"`
	// Digest sends a digest in place of the password. Default: false.
	Digest bool `yaml:"digest"`
}

// SOAPSource reads records from the replies of a SOAP operation.
type SOAPSource struct {
	// URL is the service's endpoint.
	URL string `yaml:"soap"`
	// Body is the XML in the request's Body. With paging, {cursor}, {offset} or {page} marks the page's place.
	Body string `yaml:"body" required:"true"`
	// Node is the path of the records within the reply's Body, such as /ListOrdersResponse/Order.
	Node string `yaml:"node" required:"true"`
	// Paging says how to ask for the next page. Default: there is one page.
	Paging Paging `yaml:"paging"`
	SOAP   `yaml:",inline"`
	Calls  `yaml:",inline"`
}

// SOAPTarget sends rows to a SOAP operation.
type SOAPTarget struct {
	// URL is the service's endpoint.
	URL string `yaml:"soap"`
	// Node is the path of the rows within the Body, such as /ImportOrders/Order.
	Node    string `yaml:"node" required:"true"`
	Wrapper `yaml:",inline"`
	Repeat  `yaml:",inline"`
	// Reply says where the reply's Body tells of each row. Default: a reply without a fault means that all were taken.
	Reply   Reply `yaml:"reply"`
	SOAP    `yaml:",inline"`
	Sending `yaml:",inline"`
}

// SQSTarget sends each row to an SQS queue as a JSON message.
type SQSTarget struct {
	// URL is the queue's URL.
	URL string `yaml:"sqs"`
	// Group is the column that holds a message's group id. Default for a FIFO queue: one group, named after the job.
	Group string `yaml:"group"`
	// MaxBytes is the size of the largest message, and of the largest call. Default: 1 MiB.
	MaxBytes int `yaml:"max_bytes"`
	Queueing `yaml:",inline"`
}

// RabbitMQTarget publishes each row to RabbitMQ as a JSON message.
type RabbitMQTarget struct {
	// URL is the broker's amqp:// or amqps:// address.
	URL string `yaml:"rabbitmq"`
	// Queue is the queue to publish to, in place of an exchange.
	Queue string `yaml:"queue"`
	// Exchange is the exchange to publish to.
	Exchange string `yaml:"exchange"`
	// RoutingKey goes with the exchange. It may hold a {column}.
	RoutingKey string `yaml:"routing_key"`
	// MaxBytes is the size of the largest message. Default: 16 MiB.
	MaxBytes int `yaml:"max_bytes"`
	Queueing `yaml:",inline"`
}

// Queueing holds the settings that the queue targets share.
type Queueing struct {
	// Idempotent says that consumers drop a message whose id they have seen, so one whose confirmation
	// is lost is sent again. Default: false, so its record is in doubt.
	Idempotent bool `yaml:"idempotent"`
	Sending    `yaml:",inline"`
}
