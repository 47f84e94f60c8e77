package job

// RESTSource holds the settings of its kind.
type RESTSource struct {
	URL string `yaml:"rest"`
}

// RESTTarget holds the settings of its kind.
type RESTTarget struct {
	URL string `yaml:"rest"`
}

// SOAPSource holds the settings of its kind.
type SOAPSource struct {
	URL string `yaml:"soap"`
}

// SOAPTarget holds the settings of its kind.
type SOAPTarget struct {
	URL string `yaml:"soap"`
}

// SalesforceSource holds the settings of its kind.
type SalesforceSource struct {
	URL string `yaml:"salesforce"`
}

// SalesforceTarget holds the settings of its kind.
type SalesforceTarget struct {
	URL string `yaml:"salesforce"`
}

// NetSuiteSource holds the settings of its kind.
type NetSuiteSource struct {
	URL string `yaml:"netsuite"`
}

// NetSuiteTarget holds the settings of its kind.
type NetSuiteTarget struct {
	URL string `yaml:"netsuite"`
}

// SQSTarget holds the settings of its kind.
type SQSTarget struct {
	URL string `yaml:"sqs"`
}

// RabbitMQTarget holds the settings of its kind.
type RabbitMQTarget struct {
	URL string `yaml:"rabbitmq"`
}
