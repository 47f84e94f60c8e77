package job

// Salesforce holds what a Salesforce source and target share.
type Salesforce struct {
	// ClientID is the connected app's consumer key.
	ClientID string `yaml:"client_id" required:"true"`
	// ClientSecret is its consumer secret, for the client credentials flow.
	ClientSecret string `yaml:"client_secret" secret:"true"`
	// Username is the user to act as, for the JWT bearer flow.
	Username string `yaml:"username"`
	// PrivateKey is the RSA key, in PEM, that signs the JWT.
	PrivateKey string `yaml:"private_key" secret:"true"`
	// Audience is the JWT's audience. Default: https://login.salesforce.com, or https://test.salesforce.com for a sandbox.
	Audience string `yaml:"audience"`
	// Version is the API version. Default: 60.0.
	Version string `yaml:"version"`
	// Bulk uses Bulk API 2.0. Default: false.
	Bulk bool `yaml:"bulk"`
	// Headers are added to each request.
	Headers Named[string] `yaml:"headers"`
}

// SalesforceSource reads the result of a SOQL query.
type SalesforceSource struct {
	// URL is the org's own address, such as https://acme.my.salesforce.com.
	URL string `yaml:"salesforce"`
	// Query is the SOQL query.
	Query string `yaml:"query" required:"true"`
	// Deleted also reads deleted and archived records. Default: false.
	Deleted    bool `yaml:"deleted"`
	Salesforce `yaml:",inline"`
	Calls      `yaml:",inline"`
}

// SalesforceTarget writes rows to a Salesforce object.
type SalesforceTarget struct {
	// URL is the org's own address, such as https://acme.my.salesforce.com.
	URL string `yaml:"salesforce"`
	// Object is the object's API name, such as Account.
	Object string `yaml:"object" required:"true"`
	// Mode is what to do with each row. An upsert needs the external id as its key, and update and delete a column Id.
	// Default: upsert with a key, else insert.
	Mode       string `yaml:"mode" enum:"insert,update,upsert,delete"`
	Salesforce `yaml:",inline"`
	Sending    `yaml:",inline"`
}

// NetSuite holds what a NetSuite source and target share.
type NetSuite struct {
	// ClientID is the integration record's client id.
	ClientID string `yaml:"client_id" required:"true"`
	// CertificateID is the id that NetSuite gave the key's certificate.
	CertificateID string `yaml:"certificate_id" required:"true"`
	// PrivateKey is the RSA or EC key, in PEM.
	PrivateKey string `yaml:"private_key" required:"true" secret:"true"`
	// Concurrency is the most calls that the run has open with the account at once. Default: 4.
	Concurrency int `yaml:"concurrency"`
}

// NetSuiteSource reads the result of a SuiteQL query.
type NetSuiteSource struct {
	// URL is the account id, such as 1234567_SB1, or the address of its REST services.
	URL string `yaml:"netsuite"`
	// Query is the SuiteQL query.
	Query string `yaml:"query" required:"true"`
	// Key names a whole-number column of the query to page by. Default: pages by offset, for at most 100,000 rows.
	Key      []string `yaml:"key"`
	NetSuite `yaml:",inline"`
	Calls    `yaml:",inline"`
}

// NetSuiteTarget upserts rows by their external id, which is the key. Default key: externalId.
type NetSuiteTarget struct {
	// URL is the account id, such as 1234567_SB1, or the address of its REST services.
	URL string `yaml:"netsuite"`
	// Record is the record type, such as customer or salesOrder.
	Record   string `yaml:"record" required:"true"`
	NetSuite `yaml:",inline"`
	Sending  `yaml:",inline"`
}
